#include "host/options.h"

#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#define KNOWN_FLAGS                                                                                \
    (PRIVCALL_ACCEPT_SWAP | PRIVCALL_ACCEPT_CODE_GAPS | PRIVCALL_RESTART | PRIVCALL_NO_FORK |      \
     PRIVCALL_STATELESS)
#define MAX_OPTIONS_SIZE 4096
#define SEPARATORS       ", \t\r\n"

const struct pc_backend *const pc_backends[] = {
    &pc_process_backend,
#ifdef PC_HAVE_RING
    &pc_ring_backend,
#endif
#ifdef PC_HAVE_PKEY
    &pc_pkey_backend,
#endif
    NULL,
};

_Static_assert(sizeof pc_backends / sizeof pc_backends[0] <= PC_MAX_BACKENDS + 1,
               "a list of distinct back ends fits in the settings");

struct word {
    const char *text;
    int length;
};

static bool next_word(const char **list, struct word *word)
{
    word->text = *list + strspn(*list, SEPARATORS);
    size_t length = strcspn(word->text, SEPARATORS);
    *list = word->text + length;
    word->length = length < 64 ? (int)length : 64; /* longer than any word that we know */
    return length != 0;
}

static bool word_is(struct word word, const char *name)
{
    return strncmp(word.text, name, (size_t)word.length) == 0 && name[word.length] == '\0';
}

/* "" for a variable that is unset, and for all of them in a set-uid program. */
static const char *environment(const char *name)
{
    const char *value = secure_getenv(name);

    return value != NULL ? value : "";
}

static int unknown_backend(const char *source, struct word word, const char *const *names)
{
    char known[64] = "";

    for (size_t i = 0; names[i] != NULL; i++) {
        size_t used = strlen(known);
        (void)snprintf(known + used, sizeof known - used, "%s%s", i == 0 ? "" : ", ", names[i]);
    }
    return pc_fail(EINVAL, "%s: no back end is called \"%.*s\"; choose from %s", source,
                   word.length, word.text, known);
}

int pc_options_read_choices(const struct privcall_options *options, const char *variable,
                            const char *fallback, const char *const *names,
                            struct pc_choices *choices)
{
    const char *source = "options.backends";
    const char *list = options != NULL ? options->backends : NULL;
    struct word word;

    if (list == NULL || list[0] == '\0') {
        source = variable;
        list = environment(source);
    }
    choices->is_default = list[0] == '\0';
    if (choices->is_default)
        list = fallback;
    choices->count = 0;
    while (next_word(&list, &word)) {
        uint8_t known = 0;
        while (names[known] != NULL && !word_is(word, names[known]))
            known++;
        if (names[known] == NULL)
            return unknown_backend(source, word, names);
        if (memchr(choices->places, known, choices->count) == NULL)
            choices->places[choices->count++] = known;
    }
    return choices->count != 0 ? 0 : unknown_backend(source, word, names);
}

static int read_backends(const struct privcall_options *options, struct pc_settings *settings)
{
    const char *names[PC_MAX_BACKENDS + 1] = {pc_backends[0]->name};
    struct pc_choices choices;

    for (size_t i = 1; pc_backends[i] != NULL; i++)
        names[i] = pc_backends[i]->name;
    int err = pc_options_read_choices(options, "PRIVCALL_BACKEND", names[0], names, &choices);
    for (size_t i = 0; err == 0 && i < choices.count; i++)
        settings->backends[i] = pc_backends[choices.places[i]];
    return err;
}

static int read_timeout(uint32_t *timeout_ms)
{
    const char *text = environment("PRIVCALL_TIMEOUT_MS");
    uint64_t value = 0;

    for (const char *digit = text; *digit != '\0'; digit++) {
        value = value * 10 + (uint64_t)(*digit - '0');
        if (*digit < '0' || *digit > '9' || value > UINT32_MAX)
            return pc_fail(EINVAL,
                           "PRIVCALL_TIMEOUT_MS: \"%.64s\" is not a whole number of milliseconds "
                           "from 0 to %u",
                           text, UINT32_MAX);
    }
    *timeout_ms = (uint32_t)value;
    return 0;
}

static int read_accepted(uint32_t *flags)
{
    const char *list = environment("PRIVCALL_ACCEPT");
    struct word word;

    while (next_word(&list, &word)) {
        if (word_is(word, "swap"))
            *flags |= PRIVCALL_ACCEPT_SWAP;
        else if (word_is(word, "code-gaps"))
            *flags |= PRIVCALL_ACCEPT_CODE_GAPS;
        else
            return pc_fail(EINVAL, "PRIVCALL_ACCEPT: \"%.*s\" is neither swap nor code-gaps",
                           word.length, word.text);
    }
    return 0;
}

/* A newer program's fields may be left out only if they ask for nothing. */
static int check_size(const struct privcall_options *options)
{
    if (options->size < sizeof *options || options->size > MAX_OPTIONS_SIZE)
        return pc_fail(EINVAL, "options.size is %zu; set it to sizeof(struct privcall_options)",
                       options->size);
    for (size_t i = sizeof *options; i < options->size; i++)
        if (((const unsigned char *)options)[i] != 0)
            return pc_fail(E2BIG, "the options set a field that this library lacks; update it");
    return 0;
}

int pc_options_read_flags(const struct privcall_options *options, uint32_t *flags)
{
    int err = options != NULL ? check_size(options) : 0;
    if (err != 0)
        return err;
    *flags = options != NULL ? options->flags : 0;
    if ((*flags & ~KNOWN_FLAGS) != 0)
        return pc_fail(EINVAL, "options.flags has the unknown flags %#x", *flags & ~KNOWN_FLAGS);
    return read_accepted(flags);
}

bool pc_options_may_swap(uint32_t flags)
{
    struct sysinfo machine;

    return (flags & PRIVCALL_ACCEPT_SWAP) != 0 ||
           (sysinfo(&machine) == 0 && machine.totalswap == 0);
}

int pc_settings_read(const struct privcall_options *options, struct pc_settings *settings)
{
    *settings = (struct pc_settings){0};
    int err = pc_options_read_flags(options, &settings->flags);
    if (err == 0)
        err = read_backends(options, settings);
    if (err != 0)
        return err;
    settings->timeout_ms = options != NULL ? options->timeout_ms : 0;
    return settings->timeout_ms == 0 ? read_timeout(&settings->timeout_ms) : 0;
}
