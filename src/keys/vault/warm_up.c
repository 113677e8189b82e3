/* Uses each of the common algorithms once. */
#include "keys/vault/warm_up.h"

#include "keys/vault/ec.h"

#include <openssl/err.h>

/* This also starts the random generator, which reseeds in each copy: see
 * src/vault/libc_overrides.c. */
static void sign_with_known_key(void)
{
    const struct pc_ec_key key = {PC_EC_MARK, {1}, NID_X9_62_prime256v1};
    struct pc_answer answer = {.size = sizeof answer.data};

    (void)pc_ec_operate(&key, &(struct pc_key_request){PC_SIGN, .input = {"", 0}}, &answer);
}

void pc_warm_up(void)
{
    sign_with_known_key();
    EVP_SIGNATURE_free(EVP_SIGNATURE_fetch(NULL, "RSA", NULL));
    EVP_ASYM_CIPHER_free(EVP_ASYM_CIPHER_fetch(NULL, "RSA", NULL));
    ERR_clear_error();
}
