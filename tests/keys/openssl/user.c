#include "user.h"

#include "keys/client/link.h"

#include <libgen.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <string.h>

OSSL_PROVIDER *activate(OSSL_LIB_CTX *library, const char *name)
{
    char *program = realpath("/proc/self/exe", NULL);
    char *folder;

    require(program != NULL && asprintf(&folder, "%s/../lib/ossl-modules", dirname(program)) > 0);
    require(OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL));
    require(OSSL_PROVIDER_set_default_search_path(library, folder));
    OSSL_PROVIDER *provider = OSSL_PROVIDER_load(library, name);
    require(provider != NULL);
    free(folder);
    free(program);
    return provider;
}

void start_providers(void)
{
    activate(NULL, "default");
    activate(NULL, "privcall");
}

EVP_PKEY *read_link(OSSL_LIB_CTX *library, const char *path)
{
    char text[PC_LINK_TEXT_MAX];
    BIO *in = BIO_new_mem_buf(text, (int)pc_link_format(path, text));
    EVP_PKEY *key = PEM_read_bio_PrivateKey_ex(in, NULL, NULL, NULL, library, NULL);

    BIO_free(in);
    return key;
}

struct linked make_linked(const char *kind)
{
    struct linked linked = {.sample = make_sample(kind)};

    linked.key = read_link(NULL, linked.sample.path);
    ERR_print_errors_fp(stderr);
    require(linked.key != NULL);
    return linked;
}

bool signs_in(OSSL_LIB_CTX *library, EVP_PKEY *key, EVP_PKEY *plain)
{
    static const unsigned char text[] = "a message";
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    EVP_MD_CTX *verifier = EVP_MD_CTX_new();
    unsigned char signature[RSA_SIZE];
    size_t size = sizeof signature;

    require(EVP_DigestSignInit_ex(signer, NULL, NULL, library, NULL, key, NULL) == 1);
    bool is_signed = EVP_DigestSign(signer, signature, &size, text, sizeof text) == 1;
    if (is_signed) {
        require(EVP_DigestVerifyInit(verifier, NULL, NULL, NULL, plain) == 1);
        require(EVP_DigestVerify(verifier, signature, size, text, sizeof text) == 1);
        require(ERR_peek_error() == 0);
    }
    EVP_MD_CTX_free(signer);
    EVP_MD_CTX_free(verifier);
    return is_signed;
}

bool signs(const struct linked *linked)
{
    return signs_in(NULL, linked->key, linked->sample.plain);
}

void assert_error_says(const char *words)
{
    BIO *out = BIO_new(BIO_s_mem());
    char text[4096] = "";

    ERR_print_errors(out);
    BIO_read(out, text, sizeof text - 1);
    BIO_free(out);
    if (strstr(text, words) == NULL)
        fail_msg("no \"%s\" in: %s", words, text);
}
