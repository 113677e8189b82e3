/* Clocks, checks and key files for the benchmark's programs. */
#include "common.h"

#include <err.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/provider.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

uint64_t pc_clock_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

void pc_require(bool holds, const char *action)
{
    if (holds)
        return;
    ERR_print_errors_fp(stderr);
    warnx("cannot %s", action);
    _exit(EXIT_FAILURE); /* exit() would take OpenSSL away from under the other threads */
}

unsigned pc_parse_count(const char *text, unsigned most)
{
    char *end;
    unsigned long value = strtoul(text, &end, 10);

    if (end == text || *end != '\0' || value > most)
        errx(EXIT_FAILURE, "'%s' is not a number from 0 to %u", text, most);
    return (unsigned)value;
}

void pc_name_key_file(char path[PATH_MAX], const char *folder, unsigned number, const char *kind)
{
    int size = snprintf(path, PATH_MAX, "%s/%u.%s", folder, number, kind);

    pc_require(size < PATH_MAX, "use so long a path");
}

EVP_PKEY *pc_read_key(const char *folder, unsigned number, const char *kind)
{
    const char *provider = strcmp(kind, "linked") == 0 ? "privcall" : "default";
    char path[PATH_MAX];

    pc_name_key_file(path, folder, number, kind);
    BIO *file = BIO_new_file(path, "r");
    EVP_PKEY *key = file != NULL ? PEM_read_bio_PrivateKey(file, NULL, NULL, NULL) : NULL;

    BIO_free(file);
    pc_require(key != NULL, "read a key");
    if (strcmp(OSSL_PROVIDER_get0_name(EVP_PKEY_get0_provider(key)), provider) != 0)
        errx(EXIT_FAILURE, "%s did not go to the %s provider", path, provider);
    return key;
}
