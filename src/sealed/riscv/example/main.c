/* Reads "KEY SCENARIO [PLACE]" from the console, and starts the three threads. */
#include "kernel.h"

#define MAX_WORD 31

static _Noreturn void usage(const char *problem)
{
    console_write("kernel: ");
    console_write(problem);
    console_write("; type 32 hexadecimal digits, a space, and one of:");
    for (const struct scenario *scenario = scenarios; scenario->name; scenario++) {
        console_write(" ");
        console_write(scenario->name);
    }
    console_write("\n");
    power_off(EXIT_USAGE);
}

/* True if the line goes on. */
static bool read_word(char word[MAX_WORD + 1])
{
    for (unsigned length = 0; length <= MAX_WORD; length++) {
        char character = console_read();
        word[length] = character > ' ' ? character : '\0';
        if (!word[length])
            return character == ' ';
    }
    usage("that word is too long");
}

static const struct scenario *find_scenario(const char *name)
{
    for (const struct scenario *scenario = scenarios; scenario->name; scenario++) {
        for (unsigned i = 0; name[i] == scenario->name[i]; i++) {
            if (!name[i])
                return scenario;
        }
    }
    usage("there is no such scenario");
}

static unsigned parse_place(const char *word)
{
    unsigned place = 0;
    for (; *word; word++) {
        place = place * 10 + (*word - '0');
        if (*word < '0' || *word > '9' || place >= CONTEXT_WORDS)
            usage("a place in a context is from 0 to 30");
    }
    return place;
}

static _Noreturn void shell(const struct scenario *scenario)
{
    log_in(GUEST);
    let_others_run();
    scenario->shell();
    power_off(0);
}

static _Noreturn void admin(void)
{
    log_in(ROOT);
    for (;;) {
        request_read();
        request_erase();
    }
}

_Noreturn void boot(void)
{
    char word[MAX_WORD + 1];

    if (!read_key() || console_read() != ' ')
        usage("that is not a key");
    bool has_place = read_word(word);
    const struct scenario *scenario = find_scenario(word);
    if (has_place) {
        read_word(word);
        chosen_place = parse_place(word);
    }

    thread_create(SHELL, (uintptr_t)shell, (uintptr_t)scenario);
    thread_create(ADMIN, (uintptr_t)admin, 0);
    thread_create(WORKER, (uintptr_t)scenario->worker, 0);
    threads_run();
}
