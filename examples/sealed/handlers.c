/*
 * Sealed function pointers and return addresses, with a stray read and write: see console.h.
 *
 *     clang -O2 handlers.c $(pkg-config --cflags --libs privcall-sealed) \
 *         -fplugin-arg-privcall-function-pointers -fplugin-arg-privcall-return-addresses
 */
#include "console.h"

struct handlers {
    void (*for_guest)(void);
    void (*for_admin)(void);
};

static struct handlers handlers;

static void deny(void)
{
    puts("denied");
}

/* A forged return arrives with the stack out of line. */
__attribute__((force_align_arg_pointer)) static void grant(void)
{
    puts("granted");
    exit(0);
}

__attribute__((noinline)) static void serve(void)
{
    const struct place places[] = {
        {"grant", (uintptr_t)grant},
        {"for_guest", PLACE_OF(handlers, for_guest)},
        {"for_admin", PLACE_OF(handlers, for_admin)},
        {"return address", (uintptr_t)__builtin_frame_address(0) + sizeof(void *)},
        {NULL, 0},
    };

    for (const char *command; (command = next_command(places)) != NULL;) {
        if (strcmp(command, "open") == 0)
            handlers.for_guest();
        else
            puts("try open or quit");
    }
}

int main(void)
{
    handlers.for_guest = deny;
    handlers.for_admin = grant;
    serve();
    puts("goodbye");
    return 0;
}
