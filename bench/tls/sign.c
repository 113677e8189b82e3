/*
 * Times single signatures with plain keys and linked ones, in alternating turns. Each line of
 * output is one turn: whose it was, and then its times in nanoseconds.
 */
#include "common.h"

#include <err.h>
#include <openssl/sha.h>
#include <unistd.h>

#define WARM_UP         20
#define LEAST_TURN_SIZE 101

struct signer {
    const char *kind;
    unsigned count;
    unsigned next;
    EVP_PKEY_CTX *contexts[PC_MAX_KEYS];
};

/* The context is made once, so that the cost of making it does not hide the vault's. */
static EVP_PKEY_CTX *prepare(EVP_PKEY *key)
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);

    pc_require(context != NULL && EVP_PKEY_sign_init(context) > 0 &&
                   EVP_PKEY_CTX_set_signature_md(context, EVP_sha256()) > 0,
               "prepare to sign");
    EVP_PKEY_free(key);
    return context;
}

static uint64_t time_signature(EVP_PKEY_CTX *context, unsigned pause_us)
{
    static const unsigned char digest[SHA256_DIGEST_LENGTH] = "any digest";
    unsigned char signature[1024];
    size_t size = sizeof signature;

    if (pause_us != 0)
        usleep(pause_us);
    uint64_t start = pc_clock_ns();
    pc_require(EVP_PKEY_sign(context, signature, &size, digest, sizeof digest) > 0, "sign");
    return pc_clock_ns() - start;
}

static uint64_t time_next_signature(struct signer *signer, unsigned pause_us)
{
    signer->next = (signer->next + 1) % signer->count;
    return time_signature(signer->contexts[signer->next], pause_us);
}

/* Signs once with each key, so that no turn has a key's first use. */
static void load_keys(struct signer *signer, const char *folder, unsigned count)
{
    signer->count = count;
    for (unsigned i = 0; i < count; i++)
        signer->contexts[i] = prepare(pc_read_key(folder, i, signer->kind));
    for (unsigned i = 0; i < count; i++)
        time_next_signature(signer, 0);
}

/* A turn uses every key. */
static void take_turn(struct signer *signer, unsigned pause_us)
{
    static uint64_t times[PC_MAX_KEYS];
    unsigned size = signer->count > LEAST_TURN_SIZE ? signer->count : LEAST_TURN_SIZE;

    for (unsigned i = 0; i < WARM_UP; i++)
        time_next_signature(signer, pause_us);
    for (unsigned i = 0; i < size; i++)
        times[i] = time_next_signature(signer, pause_us);
    fputs(signer->kind, stdout);
    for (unsigned i = 0; i < size; i++)
        printf(" %ju", (uintmax_t)times[i]);
    putchar('\n');
}

int main(int argc, char **argv)
{
    static struct signer signers[] = {{.kind = "plain"}, {.kind = "linked"}};

    if (argc != 5)
        errx(2, "usage: bench-tls-sign FOLDER KEYS ROUNDS PAUSE_MICROSECONDS");
    unsigned count = pc_parse_count(argv[2], PC_MAX_KEYS);
    unsigned rounds = pc_parse_count(argv[3], 10000);
    unsigned pause_us = pc_parse_count(argv[4], 10000);

    if (count == 0)
        errx(2, "cannot sign with no key");
    load_keys(&signers[0], argv[1], count);
    load_keys(&signers[1], argv[1], count);
    for (unsigned round = 0; round < rounds; round++) {
        take_turn(&signers[round % 2], pause_us);
        take_turn(&signers[1 - round % 2], pause_us);
    }
    for (unsigned i = 0; i < count; i++) {
        EVP_PKEY_CTX_free(signers[0].contexts[i]);
        EVP_PKEY_CTX_free(signers[1].contexts[i]);
    }
    return 0;
}
