/* usage: signer FILE...  Keeps each certificate, signs with each key and keeps it, and waits. */
#include <openssl/evp.h>
#include <openssl/store.h>
#include <stdio.h>

static int take(const char *path)
{
    static unsigned char signature[1 << 16];
    size_t size = sizeof signature;
    OSSL_STORE_CTX *store = OSSL_STORE_open(path, NULL, NULL, NULL, NULL);
    OSSL_STORE_INFO *found = store != NULL ? OSSL_STORE_load(store) : NULL;

    OSSL_STORE_close(store);
    if (found == NULL || OSSL_STORE_INFO_get0_PKEY(found) == NULL)
        return found != NULL;
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    return EVP_DigestSignInit(signer, NULL, NULL, NULL, OSSL_STORE_INFO_get0_PKEY(found)) > 0 &&
           EVP_DigestSign(signer, signature, &size, (const unsigned char *)"text", 4) > 0;
}

int main(int count, char **words)
{
    for (int i = 1; i < count; i++)
        if (!take(words[i]))
            return 1;
    return puts("ready") < 0 || fflush(stdout) != 0 || getchar() != EOF;
}
