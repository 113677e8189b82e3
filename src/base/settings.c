#include "base/settings.h"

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

static void choose(struct pc_choices *choices, const char *name)
{
    for (size_t i = 0; i < choices->count; i++)
        if (choices->names[i] == name)
            return;
    choices->names[choices->count++] = name;
}

int pc_settings_read_choices(const struct privcall_options *options, const char *variable,
                             const char *fallback, const char *const *known,
                             struct pc_choices *choices)
{
    const char *source = "options.backends";
    const char *list = options != NULL ? options->backends : NULL;
    struct word word;

    if (list == NULL || list[0] == '\0') {
        source = variable;
        list = environment(source);
    }
    *choices = (struct pc_choices){.is_default = list[0] == '\0'};
    if (choices->is_default)
        list = fallback;
    while (next_word(&list, &word)) {
        const char *const *name = known;
        while (*name != NULL && !word_is(word, *name))
            name++;
        if (*name == NULL)
            return unknown_backend(source, word, known);
        choose(choices, *name);
    }
    return choices->count != 0 ? 0 : unknown_backend(source, word, known);
}

int pc_choices_try(const struct pc_choices *choices,
                   int (*attempt)(const char *name, void *context), void *context)
{
    int first_err = attempt(choices->names[0], context);

    for (size_t i = 1; first_err != 0 && i < choices->count; i++) {
        char earlier[PC_ERROR_SIZE];
        (void)snprintf(earlier, sizeof earlier, "%s", privcall_error());
        if (attempt(choices->names[i], context) == 0)
            return 0;
        pc_fail(-first_err, "%s. %s", earlier, privcall_error());
    }
    return first_err;
}

int pc_settings_read_timeout(const struct privcall_options *options, uint32_t *timeout_ms)
{
    const char *text = environment("PRIVCALL_TIMEOUT_MS");
    uint64_t value = 0;

    if (options != NULL && options->timeout_ms != 0) {
        *timeout_ms = options->timeout_ms;
        return 0;
    }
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

int pc_settings_read_flags(const struct privcall_options *options, uint32_t *flags)
{
    int err = options != NULL ? check_size(options) : 0;
    if (err != 0)
        return err;
    *flags = options != NULL ? options->flags : 0;
    if ((*flags & ~KNOWN_FLAGS) != 0)
        return pc_fail(EINVAL, "options.flags has the unknown flags %#x", *flags & ~KNOWN_FLAGS);
    return read_accepted(flags);
}

bool pc_settings_may_swap(uint32_t flags)
{
    struct sysinfo machine;

    return (flags & PRIVCALL_ACCEPT_SWAP) != 0 ||
           (sysinfo(&machine) == 0 && machine.totalswap == 0);
}
