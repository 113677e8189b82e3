/* The client's interface, as a binding uses it. libcrypto only makes the keys and checks answers.
 */
#include "keys/client/key.h"
#include "keys/samples.h"

#include <openssl/core_names.h>
#include <openssl/pem.h>
#include <string.h>

static struct pc_failure failure;

static struct pc_key *load(const char *path)
{
    struct pc_key *key;

    require(pc_key_load(path, NULL, NULL, &key, &failure) == 0);
    return key;
}

TEST(a_key_is_described_in_bytes_and_signs)
{
    struct sample sample = make_sample("P-256");
    struct pc_key *key = load(sample.path);
    const struct pc_key_description *description = pc_key_describe(key);
    const unsigned char digest[32] = {1};
    unsigned char bytes[128];
    size_t size;

    require(EVP_PKEY_get_octet_string_param(sample.plain, OSSL_PKEY_PARAM_PUB_KEY, bytes,
                                            sizeof bytes, &size));
    assert_int_equal(description->type, PC_KEY_EC);
    assert_string_equal(description->settings.words[PC_WORD_CURVE], "prime256v1");
    assert_int_equal(description->public_value.size, size);
    assert_memory_equal(description->public_value.data, bytes, size);

    const struct pc_key_job job = {&(struct pc_scheme){.digest = PC_DIGEST_SHA256},
                                   {digest, sizeof digest},
                                   .output = bytes,
                                   .size = &size};
    EVP_PKEY_CTX *verifier = EVP_PKEY_CTX_new_from_pkey(NULL, sample.plain, NULL);
    size = sizeof bytes;
    assert_int_equal(pc_key_use(key, PC_SIGN, &job, &failure), 0);
    require(EVP_PKEY_verify_init(verifier) == 1);
    assert_int_equal(EVP_PKEY_verify(verifier, bytes, size, digest, sizeof digest), 1);

    assert_int_equal(pc_key_use(key, PC_DECRYPT, &job, &failure), -EINVAL);
    assert_int_equal(failure.reason, PC_KEY_BAD_SCHEME);
    pc_key_free(key);
}

/* This is what lets a new vault know the key again in a file that has been converted. */
TEST(a_point_is_described_uncompressed_whatever_the_file_has)
{
    struct sample sample = make_sample("P-256");
    const struct pc_key_description *first = pc_key_describe(load(sample.path));
    FILE *file = fopen(sample.path, "w");

    require(EVP_PKEY_set_utf8_string_param(sample.plain, OSSL_PKEY_PARAM_EC_POINT_CONVERSION_FORMAT,
                                           "compressed"));
    require(file != NULL && PEM_write_PrivateKey(file, sample.plain, NULL, NULL, 0, NULL, NULL) &&
            fclose(file) == 0);
    const struct pc_key_description *second = pc_key_describe(load(sample.path));
    assert_string_equal(second->settings.words[PC_WORD_POINT_FORMAT], "compressed");
    assert_int_equal(second->public_value.size, first->public_value.size);
    assert_memory_equal(second->public_value.data, first->public_value.data,
                        first->public_value.size);
}

static bool give(void *text, char *passphrase, size_t room, size_t *size)
{
    *size = (size_t)snprintf(passphrase, room, "%s", (const char *)text);
    return true;
}

TEST(a_failed_load_gives_an_errno_and_names_the_file)
{
    struct sample sample = make_sample("P-256");
    FILE *file = fopen(sample.path, "w");
    struct pc_key *key;

    require(file != NULL &&
            PEM_write_PrivateKey(file, sample.plain, EVP_aes_128_cbc(), NULL, 0, NULL, "right") &&
            fclose(file) == 0);
    assert_int_equal(pc_key_load(sample.path, give, "wrong", &key, &failure), -EKEYREJECTED);
    assert_int_equal(failure.reason, PC_KEY_WRONG_PASSPHRASE);
    assert_null(key);
    assert_int_equal(pc_key_load(sample.path, give, "right", &key, &failure), 0);
    pc_key_free(key);

    require(unlink(sample.path) == 0);
    assert_int_equal(pc_key_load(sample.path, NULL, NULL, &key, &failure), -ENOENT);
    assert_string_equal(failure.detail, sample.path);
}
