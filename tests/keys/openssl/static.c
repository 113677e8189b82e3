/* Signs with the key that it is given, through a libcrypto that the provider does not share. */
#include <openssl/err.h>
#include <openssl/pem.h>

int main(int argc, char **argv)
{
    BIO *file = argc == 2 ? BIO_new_file(argv[1], "r") : NULL;
    EVP_PKEY *key = file != NULL ? PEM_read_bio_PrivateKey(file, NULL, NULL, NULL) : NULL;
    X509_REQ *request = X509_REQ_new();

    if (key == NULL || !X509_REQ_set_pubkey(request, key) ||
        X509_REQ_sign(request, key, EVP_sha256()) <= 0 || !PEM_write_X509_REQ(stdout, request)) {
        ERR_print_errors_fp(stderr);
        return 1;
    }
    X509_REQ_free(request);
    EVP_PKEY_free(key);
    BIO_free(file);
    return 0;
}
