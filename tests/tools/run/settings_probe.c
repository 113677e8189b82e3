/* Prints what its OpenSSL's configuration came to. The tests build it for each version. */
#include <openssl/asn1.h>
#include <openssl/provider.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <stdio.h>

static int print_provider(OSSL_PROVIDER *provider, void *unused)
{
    (void)unused;
    printf("provider %s\n", OSSL_PROVIDER_get0_name(provider));
    return 1;
}

static void print_tls_policy(void)
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());

    if (context == NULL) {
        puts("no TLS");
        return;
    }
    printf("least protocol %#lx\n", SSL_CTX_get_min_proto_version(context));
    printf("security level %d\n", SSL_CTX_get_security_level(context));
    printf("options %#jx\n", (uintmax_t)SSL_CTX_get_options(context));
    printf("ciphers %d\n", sk_SSL_CIPHER_num(SSL_CTX_get_ciphers(context)));
    SSL_CTX_free(context);
}

int main(void)
{
    /* This fails on an error in the configuration only with config_diagnostics. */
    if (!OPENSSL_init_ssl(OPENSSL_INIT_LOAD_CONFIG, NULL)) {
        puts("no start");
        return 0;
    }
    print_tls_policy();
    OSSL_PROVIDER_do_all(NULL, print_provider, NULL);
    printf("fips %d\n", EVP_default_properties_is_fips_enabled(NULL));
    printf("object %s\n", OBJ_txt2nid("myOid") != NID_undef ? "known" : "unknown");
    printf("longest name %ld\n", ASN1_STRING_TABLE_get(NID_commonName)->maxsize);
    EVP_RAND_CTX *generator = RAND_get0_primary(NULL);
    if (generator != NULL)
        printf("random %s\n", EVP_RAND_get0_name(EVP_RAND_CTX_get0_rand(generator)));
    return 0;
}
