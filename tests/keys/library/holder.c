/*
 * usage: keys-secret-holder file|env|plain SOURCE COMMANDS
 *
 * Holds one secret as all three kinds, and answers each line of the file COMMANDS with one of its
 * own. `plain` is the unprotected twin, which keeps the variable SOURCE for libcrypto.
 */
#include "support/stack.h"

#include <privcall/keys.h>

#include <grp.h>
#include <openssl/hmac.h>
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define USER 60001

static struct privcall_secret *secrets[PRIVCALL_AES_GCM + 1];
static const char *plain;

static int load(const char *origin, const char *source)
{
    int err = 0;

    if (strcmp(origin, "plain") == 0)
        plain = getenv(source);
    else if (strcmp(origin, "env") == 0)
        err = privcall_secret_from_env(&secrets[PRIVCALL_HMAC], PRIVCALL_HMAC, source);
    else
        for (int kind = PRIVCALL_HMAC; kind <= PRIVCALL_AES_GCM && err == 0; kind++)
            err = privcall_secret_from_file(&secrets[kind], kind, source);
    return err;
}

static int use(unsigned char mac[32])
{
    unsigned char sealed[PRIVCALL_FERNET_SIZE(4)];

    if (plain != NULL)
        return HMAC(EVP_sha256(), plain, (int)strlen(plain), (const void *)"data", 4, mac, NULL) ==
               NULL;
    int err = privcall_hmac(secrets[PRIVCALL_HMAC], PRIVCALL_SHA256, "data", 4, mac, &(size_t){32});
    if (err == 0 && secrets[PRIVCALL_FERNET] != NULL)
        err = privcall_fernet_encrypt(secrets[PRIVCALL_FERNET], "data", 4, sealed,
                                      &(size_t){sizeof sealed});
    if (err == 0 && secrets[PRIVCALL_AES_GCM] != NULL)
        err = privcall_aes_gcm_encrypt(secrets[PRIVCALL_AES_GCM], "data", 4, NULL, 0, sealed,
                                       &(size_t){sizeof sealed});
    return err;
}

static void answer(int err)
{
    unsigned char mac[32] = {0};

    if (err == 0)
        err = use(mac);
    printf("answer: %s", err != 0 ? privcall_error() : "");
    for (size_t i = 0; err == 0 && i < sizeof mac; i++)
        printf("%02x", mac[i]);
    printf("\n");
}

static bool drop_root(void)
{
    return setgroups(0, NULL) == 0 && setgid(USER) == 0 && setuid(USER) == 0;
}

static void answer_in_worker(void)
{
    pid_t child = fork();

    if (child == 0) {
        answer(drop_root() ? 0 : -1);
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
    FILE *commands = argc == 4 ? fopen(argv[3], "re") : NULL;
    char line[64];
    int err = 0;

    if (commands == NULL || setvbuf(stdout, NULL, _IOLBF, 0) != 0)
        return 2;
    while (fgets(line, sizeof line, commands) != NULL) {
        if (strcmp(line, "setuid\n") == 0 && !drop_root())
            return 2;
        if (strcmp(line, "load\n") == 0)
            STEP("to load", (err = load(argv[1], argv[2])) <= 0);
        if (strcmp(line, "worker\n") == 0)
            answer_in_worker();
        else
            answer(err);
    }
    return 0;
}
