/* Makes a folder of distinct P-256 keys with their links, or times the loading of either kind. */
#include "common.h"
#include "keys/client/link.h"

#include <err.h>
#include <openssl/ec.h>
#include <openssl/pem.h>
#include <string.h>

/* Writes what `privcall key link` would, without starting a vault for each key. */
static void make_pair(const char *folder, unsigned number)
{
    char path[PATH_MAX];
    char link[PC_LINK_TEXT_MAX];
    EVP_PKEY *key = EVP_EC_gen("P-256");

    pc_name_key_file(path, folder, number, "plain");
    BIO *file = BIO_new_file(path, "wx");
    pc_require(file != NULL && PEM_write_bio_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL),
               "write a key");
    BIO_free(file);
    EVP_PKEY_free(key);

    int size = (int)pc_link_format(path, link);
    pc_name_key_file(path, folder, number, "linked");
    file = BIO_new_file(path, "wx");
    pc_require(size != 0 && file != NULL && BIO_write(file, link, size) == size, "write a link");
    BIO_free(file);
}

/* Starts from cold, so the time includes OpenSSL's start and the opening of the vault. */
static uint64_t time_loading(const char *folder, unsigned count, const char *kind)
{
    static EVP_PKEY *keys[PC_MAX_KEYS];
    uint64_t start = pc_clock_ns();

    for (unsigned i = 0; i < count; i++)
        keys[i] = pc_read_key(folder, i, kind);
    uint64_t elapsed = pc_clock_ns() - start;
    for (unsigned i = 0; i < count; i++)
        EVP_PKEY_free(keys[i]);
    return elapsed;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: bench-tls-load make|plain|linked ABSOLUTE_FOLDER COUNT");
    unsigned count = pc_parse_count(argv[3], PC_MAX_KEYS);

    if (strcmp(argv[1], "make") == 0)
        for (unsigned i = 0; i < count; i++)
            make_pair(argv[2], i);
    else
        printf("%ju\n", (uintmax_t)time_loading(argv[2], count, argv[1]));
    return 0;
}
