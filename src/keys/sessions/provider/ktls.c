#include "keys/sessions/provider/ktls.h"

#include "keys/sessions/provider/program.h"

/* bio.h reserves this number for the control with which libssl hands a key over. */
#define SET_KTLS 72

/* NOLINTNEXTLINE(readability-non-const-parameter): OpenSSL fixes the type. */
static long refuse_key(BIO *bio, int operation, const char *data, size_t size, int control,
                       long number, int result, size_t *done)
{
    (void)bio, (void)data, (void)size, (void)number, (void)done;
    return operation == BIO_CB_CTRL && control == SET_KTLS ? 0 : result;
}

static void guard(BIO *bio)
{
    if (bio != NULL && pc_program.BIO_get_callback_ex(bio) == NULL &&
        (pc_program.BIO_get_callback == NULL || pc_program.BIO_get_callback(bio) == NULL))
        pc_program.BIO_set_callback_ex(bio, refuse_key);
}

/* The option alone would not do: nginx sets it again when it has read the server's name. */
void pc_ktls_forbid(SSL *ssl)
{
    pc_program.SSL_clear_options(ssl, SSL_OP_ENABLE_KTLS);
    guard(pc_program.SSL_get_rbio(ssl));
    guard(pc_program.SSL_get_wbio(ssl));
}
