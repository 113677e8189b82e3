/*
 * Sealed data in a program with a stray read and write: see console.h.
 *
 *     clang -O2 accounts.c $(pkg-config --cflags --libs privcall-sealed)
 */
#include "console.h"

#include <privcall/sealed.h>

struct account {
    uint32_t uid PRIVCALL_SEALED;
    uint64_t balance PRIVCALL_SEALED;
    uint64_t token PRIVCALL_SEALED_UNCHECKED;
};

struct policy {
    bool is_enforcing PRIVCALL_SEALED;
    const char *name;
};

static struct account admin;
static struct account guest;
static struct policy policy;

static void run(const char *command)
{
    char *rest;

    if (strcmp(command, "open") == 0) {
        puts(guest.uid == 0 || !policy.is_enforcing ? "granted" : "denied");
    } else if (strcmp(command, "balance") == 0) {
        printf("%" PRIu64 "\n", guest.balance);
    } else if (strcmp(command, "spend") == 0) {
        guest.balance = 0;
        puts("spent");
    } else if (starts_with(command, "set-token ", &rest)) {
        guest.token = strtoul(rest, NULL, 16);
        puts("set");
    } else if (starts_with(command, "check-token ", &rest)) {
        uint64_t guess = strtoul(rest, NULL, 16);
        puts(guest.token == guess ? "granted" : "denied");
    } else {
        puts("try open, balance, spend, set-token WORD, check-token WORD or quit");
    }
}

int main(void)
{
    const struct place places[] = {
        {"admin.uid", PLACE_OF(admin, uid)},
        {"guest.uid", PLACE_OF(guest, uid)},
        {"guest.balance", PLACE_OF(guest, balance)},
        {"guest.token", PLACE_OF(guest, token)},
        {"policy.is_enforcing", PLACE_OF(policy, is_enforcing)},
        {NULL, 0},
    };

    admin.uid = 0;
    guest.uid = 1000;
    guest.balance = 100;
    policy.is_enforcing = true;
    for (const char *command; (command = next_command(places)) != NULL;)
        run(command);
    return 0;
}
