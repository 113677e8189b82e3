/* The private keys of <privcall/keys.h>. */
#include "base/error.h"
#include "keys/library/error.h"
#include "keys/names.h"
#include "keys/openssl/public_half.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509.h>
#include <string.h>
#include <sys/param.h>

_Static_assert(PRIVCALL_PKCS1 == (int)PC_PADDING_PKCS1 && PRIVCALL_OAEP == (int)PC_PADDING_OAEP &&
                   PRIVCALL_PSS == (int)PC_PADDING_PSS,
               "a scheme's numbers go to the vault as they are");

struct privcall_key {
    struct pc_key *key;
    size_t largest_result;
    size_t public_size;
    unsigned char *public_der;
};

typedef int key_loader(const char *source, pc_ask_passphrase *ask, void *ask_argument,
                       struct pc_key **key, struct pc_failure *failure);

/* Go and Rust read only named curves and uncompressed points, whatever the key's file has. */
static int encode_public_half(struct privcall_key *key, struct pc_failure *failure)
{
    struct pc_key_description plain = *pc_key_describe(key->key);

    plain.settings.words[PC_WORD_CURVE_ENCODING][0] = '\0';
    plain.settings.words[PC_WORD_POINT_FORMAT][0] = '\0';
    plain.settings.numbers[PC_NUMBER_HAS_EXPLICIT_CURVE] = -1;
    plain.settings.has_seed = true;
    ERR_set_mark();
    EVP_PKEY *public_half = pc_public_half_from_description(NULL, &plain);
    int size = public_half != NULL ? i2d_PUBKEY(public_half, &key->public_der) : 0;
    key->public_size = (size_t)size;
    key->largest_result = (size_t)EVP_PKEY_get_size(public_half);
    EVP_PKEY_free(public_half);
    ERR_pop_to_mark();
    return size > 0 ? 0
                    : pc_failed_with(failure, PC_KEY_TYPE_UNSUPPORTED,
                                     "the program's OpenSSL lacks %s or has no provider for it",
                                     pc_key_type_names[plain.type]);
}

static int load(struct privcall_key **key, key_loader *loader, const char *source,
                struct pc_span passphrase)
{
    struct pc_failure failure;

    if (key != NULL)
        *key = NULL;
    if (key == NULL || source == NULL)
        return pc_fail(EINVAL, "the key, or its path or name, is NULL");
    struct privcall_key *made = calloc(1, sizeof *made);
    int err = made == NULL
                  ? pc_failed(&failure, PC_KEY_NO_MEMORY)
                  : loader(source, pc_give_passphrase, passphrase.data != NULL ? &passphrase : NULL,
                           &made->key, &failure);
    if (made != NULL && err == 0)
        err = encode_public_half(made, &failure);
    if (err == 0)
        *key = made;
    else
        privcall_key_free(made);
    return pc_library_result(err, &failure);
}

int privcall_key_from_file(struct privcall_key **key, const char *path, const void *passphrase,
                           size_t passphrase_len)
{
    return load(key, pc_key_load_any, path, (struct pc_span){passphrase, passphrase_len});
}

int privcall_key_from_env(struct privcall_key **key, const char *name, const void *passphrase,
                          size_t passphrase_len)
{
    return load(key, pc_key_load_variable, name, (struct pc_span){passphrase, passphrase_len});
}

void privcall_key_free(struct privcall_key *key)
{
    if (key == NULL)
        return;
    pc_key_free(key->key);
    OPENSSL_free(key->public_der);
    free(key);
}

const unsigned char *privcall_key_public(const struct privcall_key *key, size_t *len)
{
    *len = key->public_size;
    return key->public_der;
}

/* The result goes through a buffer of our own, since its size is known only afterwards. */
static int run(struct privcall_key *key, enum pc_key_action action, const struct pc_key_job *given,
               size_t room)
{
    /* Only SM2 decrypts more than its signature's size. */
    const size_t enough = MAX(key->largest_result, action == PC_DECRYPT ? given->input.size : 0);
    struct pc_key_job job = *given;
    struct pc_failure failure;
    size_t size = MIN(enough, PC_RESULT_MAX);

    job.size = &size;
    job.output = OPENSSL_malloc(size);
    if (job.output == NULL)
        return pc_library_result(pc_failed(&failure, PC_KEY_NO_MEMORY), &failure);
    int err = pc_key_use(key->key, action, &job, &failure);
    if (err == 0) {
        if (size > room)
            err = pc_failed(&failure, PC_KEY_NO_ROOM);
        else if (size != 0)
            memcpy(given->output, job.output, size);
        *given->size = err == 0 ? size : enough;
        explicit_bzero(job.output, size);
    }
    OPENSSL_free(job.output);
    return pc_library_result(err, &failure);
}

static int use(struct privcall_key *key, enum pc_key_action action,
               const struct privcall_scheme *given, struct pc_span input, void *output, size_t *len)
{
    static const struct privcall_scheme none = {.size = sizeof none};
    size_t room = 0;

    if (given == NULL)
        given = &none;
    int err = pc_library_check_call(key, input, output, len, &room);
    if (err == 0 && given->size != sizeof *given)
        err = pc_fail(EINVAL, "the scheme's size is not sizeof(struct privcall_scheme)");
    if (err == 0 && given->label == NULL && given->label_len != 0)
        err = pc_fail(EINVAL, "the label is NULL");
    if (err != 0)
        return err;
    const struct pc_scheme scheme = {
        .padding = given->padding,
        .digest = given->hash,
        .mask_digest = given->mask_hash,
        .salt_length = given->salt_len,
        .variant = given->is_deterministic ? PC_VARIANT_DETERMINISTIC : PC_VARIANT_NONE,
        .is_slow = pc_key_is_slh_dsa(pc_key_describe(key->key)->type),
    };
    return run(key, action,
               &(struct pc_key_job){&scheme, input, {given->label, given->label_len}, output, len},
               room);
}

int privcall_key_sign(struct privcall_key *key, const struct privcall_scheme *scheme,
                      const void *input, size_t input_len, void *signature, size_t *signature_len)
{
    return use(key, PC_SIGN, scheme, (struct pc_span){input, input_len}, signature, signature_len);
}

int privcall_key_decrypt(struct privcall_key *key, const struct privcall_scheme *scheme,
                         const void *input, size_t input_len, void *message, size_t *message_len)
{
    return use(key, PC_DECRYPT, scheme, (struct pc_span){input, input_len}, message, message_len);
}

int privcall_key_exchange(struct privcall_key *key, const void *peer, size_t peer_len, void *shared,
                          size_t *shared_len)
{
    return use(key, PC_DERIVE, NULL, (struct pc_span){peer, peer_len}, shared, shared_len);
}
