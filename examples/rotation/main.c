/* Reads the commands rotate, show and challenge, one a line. Its vault survives being killed. */
#include "keyring.h"

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

static struct privcall_vault *vault;
static unsigned char answer[128];
static size_t answer_len;

static void require(int error)
{
    if (error != 0)
        errx(1, "%s", privcall_error());
}

/* Without the checkpoint, the next restart would bring the old key back. */
static void rotate(void)
{
    int error;

    do {
        uint32_t restarts = privcall_restarts(vault);
        answer_len = sizeof answer;
        require(keyring_rotate(vault, NULL, answer, &answer_len));
        error = privcall_checkpoint(vault, restarts);
    } while (error == -ESTALE);
    require(error);
}

static void obey(const char *command)
{
    answer_len = sizeof answer;
    if (strcmp(command, "rotate") == 0)
        rotate();
    else if (strcmp(command, "show") == 0)
        require(keyring_show(vault, NULL, answer, &answer_len));
    else if (strcmp(command, "challenge") == 0)
        require(keyring_challenge(vault, NULL, answer, &answer_len));
    else
        errx(2, "the commands are rotate, show and challenge");
}

int main(void)
{
    const struct privcall_options options = {.size = sizeof options, .flags = PRIVCALL_RESTART};
    char command[16];

    require(privcall_open(&vault, &keyring_image, &options));
    require(keyring_start(vault, NULL));
    require(privcall_lock(vault));
    rotate();
    while (scanf("%15s", command) == 1) {
        obey(command);
        for (size_t i = 0; i < answer_len; i++)
            printf("%02x", answer[i]);
        printf(" restarts=%u\n", privcall_restarts(vault));
        (void)fflush(stdout);
    }
    privcall_close(vault);
    return 0;
}
