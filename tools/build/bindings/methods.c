#include "build/bindings/methods.h"

#include "common/commands.h"
#include "common/memory.h"
#include "common/strings.h"

#include <ctype.h>
#include <err.h>
#include <string.h>

enum style {
    SNAKE_CASE,
    LOWER_CAMEL_CASE,
    UPPER_CAMEL_CASE,
};

/* `letter` is not the first. getHTTPKey has the words get, HTTP and Key. */
static bool starts_word(const char *letter)
{
    return letter[-1] == '_' ||
           (isupper(letter[0]) && (!isupper(letter[-1]) || islower(letter[1])));
}

/* Underscores at either end go, since they mean something else in each language. */
static const char *in_style(const char *name, enum style style)
{
    name += strspn(name, "_");
    if (!isalpha(*name))
        name = pc_format("x%s", name);

    char *styled = pc_resize(NULL, 2 * strlen(name), 1);
    char *end = styled;
    bool is_lower = style != UPPER_CAMEL_CASE;

    *end++ = (char)(is_lower ? tolower(*name) : toupper(*name));
    for (const char *letter = name + 1; *letter; letter++) {
        if (*letter == '_')
            continue;
        if (!starts_word(letter)) {
            *end++ = (char)(is_lower ? tolower(*letter) : *letter);
        } else if (style == SNAKE_CASE) {
            *end++ = '_';
            *end++ = (char)tolower(*letter);
        } else {
            *end++ = (char)toupper(*letter);
            is_lower = false;
        }
    }
    *end = '\0';
    return styled;
}

static const char *method_name(const struct pc_language *language, const char *routine_name)
{
    const char *name =
        in_style(routine_name, language->is_camel_case ? UPPER_CAMEL_CASE : SNAKE_CASE);

    if (pc_is_among(name, language->keywords) || pc_is_among(name, language->taken_methods))
        return pc_format("%s_", name);
    return name;
}

/* `wanted` in the language's style, with underscores added until it is free. */
static const char *claim_variable(const struct pc_language *language, struct pc_list *taken,
                                  const char *wanted)
{
    const char *name = in_style(wanted, language->is_camel_case ? LOWER_CAMEL_CASE : SNAKE_CASE);

    while (pc_is_among(name, language->keywords) || pc_is_among(name, language->taken_variables) ||
           pc_list_has(taken, name))
        name = pc_format("%s_", name);
    pc_list_add(taken, name);
    return name;
}

static struct pc_parameter parameter_of(enum privcall_kind kind)
{
    if (kind == PRIVCALL_KIND_BOOL)
        return (struct pc_parameter){.passing = PC_PASS_BOOL};
    if (kind <= PRIVCALL_KIND_U64) {
        unsigned rank = kind - PRIVCALL_KIND_I8;

        return (struct pc_parameter){.passing = rank % 2 ? PC_PASS_UNSIGNED : PC_PASS_SIGNED,
                                     .bits = 8U << (rank / 2)};
    }
    if (PRIVCALL_KIND_IS_IN(kind))
        return (struct pc_parameter){.passing = PC_PASS_BYTES};
    return (struct pc_parameter){.passing =
                                     PRIVCALL_KIND_IS_OUT(kind) ? PC_PASS_ROOM : PC_PASS_FILE};
}

static struct pc_method method_of(const struct pc_routine *routine, const char *vault_name,
                                  const struct pc_language *language)
{
    struct pc_method method = {
        .name = method_name(language, routine->name),
        .stub = pc_format("%s_%s", vault_name, routine->name),
        .summary = pc_format("the %sroutine `%s`.", routine->record.is_setup ? "set-up " : "",
                             routine->name),
        .count = routine->record.argument_count,
    };
    unsigned counts[PC_PASS_FILE + 1] = {0};
    struct pc_list taken = {0};

    for (unsigned i = 0; i < method.count; i++) {
        struct pc_parameter *parameter = &method.parameters[i];

        *parameter = parameter_of(routine->record.kinds[i]);
        parameter->index = counts[parameter->passing]++;
        parameter->name = claim_variable(language, &taken, routine->arguments[i]);
    }
    /* The user's names were claimed first, so that in a clash the generated name changes. */
    for (unsigned i = 0; i < method.count; i++) {
        struct pc_parameter *parameter = &method.parameters[i];

        if (parameter->passing != PC_PASS_ROOM)
            continue;
        parameter->output = parameter->name;
        parameter->name =
            claim_variable(language, &taken, pc_format("%s_room", routine->arguments[i]));
    }
    return method;
}

const struct pc_method *pc_methods_of(const struct pc_built_vault *vault,
                                      const struct pc_language *language)
{
    const struct pc_routine *routines = vault->routines.items;
    struct pc_method *methods = pc_resize(NULL, vault->routines.count, sizeof *methods);

    for (size_t i = 0; i < vault->routines.count; i++) {
        methods[i] = method_of(&routines[i], vault->name, language);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(methods[i].name, methods[earlier].name) == 0)
                errx(PC_EXIT_FAILED,
                     "the routines `%s` at %s and `%s` at %s would both be the %s method %s; "
                     "rename one",
                     routines[earlier].name, routines[earlier].place, routines[i].name,
                     routines[i].place, language->title, methods[i].name);
    }
    return methods;
}

struct pc_list pc_parameter_names(const struct pc_method *method, enum pc_passing passing)
{
    struct pc_list names = {0};

    for (unsigned i = 0; i < method->count; i++)
        if (method->parameters[i].passing == passing)
            pc_list_add(&names, method->parameters[i].name);
    return names;
}

struct pc_list pc_output_names(const struct pc_method *method)
{
    struct pc_list names = {0};

    for (unsigned i = 0; i < method->count; i++)
        if (method->parameters[i].output)
            pc_list_add(&names, method->parameters[i].output);
    return names;
}

const char *pc_with_commas(const struct pc_list *items)
{
    const char *text = "";

    for (size_t i = 0; i < items->count; i++)
        text = pc_format("%s%s%s", text, i > 0 ? ", " : "", items->items[i]);
    return text;
}
