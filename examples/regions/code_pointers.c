/*
 * A table of code pointers that can change while the program runs, but not by accident. Calls
 * through it need no switch.
 *
 *     code-pointers [--stray-write]
 */
#include <privcall/region.h>

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define LARGEST_PAGE 65536

enum event {
    ON_LOGIN,
    ON_LOGOUT,
    EVENT_COUNT,
};

typedef void handler(const char *user);

/* A bug that could bend these pointers would bring its own table, so their page is read-only. */
static struct {
    _Alignas(LARGEST_PAGE) struct privcall_region *region;
    handler **writable;
    handler *const *readable;
} table;

static void create_table(void)
{
    size_t size = EVENT_COUNT * sizeof *table.writable;

    if (privcall_region_create(&table.region, size, PRIVCALL_REGION_READABLE, NULL) != 0 ||
        (table.writable = privcall_region_alloc(table.region, size)) == NULL)
        errx(EXIT_FAILURE, "%s", privcall_error());
    table.readable = privcall_region_view(table.region, table.writable);
    if (mprotect(&table, sizeof table, PROT_READ) != 0)
        err(EXIT_FAILURE, "mprotect");
}

static void set_handler(enum event event, handler *function)
{
    if (event >= EVENT_COUNT)
        errx(EXIT_FAILURE, "there is no event %d", event);
    privcall_region_enter(table.region);
    table.writable[event] = function;
    privcall_region_leave(table.region);
}

static void greet(const char *user)
{
    printf("hello, %s\n", user);
}

static void see_off(const char *user)
{
    printf("goodbye, %s\n", user);
}

static void intruder(const char *user)
{
    (void)user;
    puts("the intruder's code runs");
}

int main(int argc, char **argv)
{
    create_table();
    set_handler(ON_LOGIN, greet);
    set_handler(ON_LOGOUT, see_off);

    /* Stands for any bug that writes to an address of the intruder's choice. */
    if (argc > 1 && strcmp(argv[1], "--stray-write") == 0)
        *(handler *volatile *)&table.writable[ON_LOGIN] = intruder;

    table.readable[ON_LOGIN]("guest");
    table.readable[ON_LOGOUT]("guest");
    return 0;
}
