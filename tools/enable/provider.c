/* Writes the settings that add the provider, and checks that they change nothing else. */
#include "enable/provider.h"

#include "base/macros.h"
#include "common/commands.h"
#include "common/strings.h"
#include "enable/changes.h"
#include "enable/config_file.h"
#include "enable/settings.h"

#include <dlfcn.h>
#include <err.h>
#include <openssl/err.h>
#include <string.h>

#define MAX_SIZE (1 << 20)

#define OURS    PC_OUR_SECTION
#define HEADING "# Written by `privcall enable`, which also replaces it.\n"

/*
 * OpenSSL 1.1 may read the same file, and fails at any line about providers. It knows no pragma, so
 * to it `$3` is a variable, and it includes the empty file. The last line restores the pragma.
 */
#define FOR_OPENSSL_3 PC_ENABLED_FOLDER "openssl$3.cnf"
#define FOR_OPENSSL_1 PC_ENABLED_FOLDER "openssl1.cnf"
/* clang-format off */
static const char last_file[] =
    HEADING
    OURS "::3 = 1\n"
    OURS "::.pragma = dollarid:on\n"
    OURS "::.include = " FOR_OPENSSL_3 "\n"
    OURS "::.pragma = dollarid:";

/* Activating any provider stops OpenSSL from falling back on its default one. */
static const char providers[] =
    OURS "_providers::default = " OURS "_default\n"
    OURS "_providers::" PC_MACHINE_PROVIDER " = " OURS "_module\n"
    OURS "_default::activate = 1\n"
    OURS "_module::links = privcall_service\n"
    OURS "_module::activate = 1\n"
    OURS "_module::module = ";
/* clang-format on */

/* A program starts from the section that one of these lines names. */
static const struct start {
    const char *pointer;
    const char *usual_section;
    bool is_needed;
} starts[] = {
    {"openssl_conf", "openssl_init", true},
    {"nodejs_conf", "nodejs_init", false},
};

struct plan {
    const char *path;
    CONF *before;
    const char *first_lines;
    const char *last_lines;
    bool is_changed[PC_COUNT(starts)];
};

static CONF *parse(const char *path, const char *text, const char *when)
{
    long line = 0;
    CONF *settings = pc_settings_parse(text, &line);

    if (settings == NULL) {
        const char *cause = ERR_reason_error_string(ERR_peek_last_error());

        errx(PC_EXIT_FAILED, "OpenSSL cannot read %s%s: %s, near line %ld; mend the file", path,
             when, cause != NULL ? cause : "unknown error", line);
    }
    return settings;
}

static void require_free_names(const struct plan *plan)
{
    STACK_OF(OPENSSL_CSTRING) *sections = NCONF_get_section_names(plan->before);

    for (int i = 0; i < sk_OPENSSL_CSTRING_num(sections); i++)
        if (pc_starts_with(sk_OPENSSL_CSTRING_value(sections, i), OURS))
            errx(PC_EXIT_FAILED, "%s has a section %s, whose name is ours; rename or remove it",
                 plan->path, pc_printable(sk_OPENSSL_CSTRING_value(sections, i)));
}

/*
 * A missing pointer is set at the start of the file, so that one which is added later overrides
 * it. Its section has the usual name for the same reason, unless that would wake up unused lines.
 */
static const char *find_section(struct plan *plan, const struct start *start)
{
    const char *section = NCONF_get_string(plan->before, NULL, start->pointer);

    if (section != NULL)
        return section;
    bool is_taken = NCONF_get_section(plan->before, start->usual_section) != NULL;
    section = is_taken ? pc_format(OURS "_%s", start->usual_section) : start->usual_section;
    plan->first_lines = pc_format("%s%s = %s\n[%s]\n[default]\n", plan->first_lines, start->pointer,
                                  section, section);
    return section;
}

static const char *find_obstacle(const struct plan *plan, const struct start *start)
{
    unsigned trial = pc_settings_try(plan->before, start->pointer, NULL);

    if (!(trial & PC_TRIAL_STARTS))
        return "has a line that OpenSSL fails on";
    /* Our lines activate `default`, and so would add to the algorithms in both of these cases. */
    if (!(trial & PC_TRIAL_HAS_DEFAULT))
        return "leaves OpenSSL's default provider off";
    if (pc_settings_try(plan->before, start->pointer, "fips") == PC_TRIAL_STARTS)
        return "leaves OpenSSL's default provider off for a program that loads fips";
    return NULL;
}

static bool add_to_start(struct plan *plan, const struct start *start)
{
    const char *obstacle = find_obstacle(plan, start);

    if (obstacle != NULL && start->is_needed)
        errx(PC_EXIT_FAILED,
             "the section that %s names in %s %s; change that, or give each server an openssl.cnf "
             "of its own",
             start->pointer, plan->path, obstacle);
    if (obstacle != NULL) {
        warnx("programs that read %s get no provider, since its section in %s %s", start->pointer,
              plan->path, obstacle);
        return false;
    }
    const char *section = find_section(plan, start);
    if (strpbrk(section, " \t\r\n\\$#=:'\"") != NULL)
        errx(PC_EXIT_FAILED, "cannot add to the section [%s] of %s; give it a name of one word",
             pc_printable(section), plan->path);
    /* A line of our own, after the others, leaves the file's providers and their order alone. */
    plan->last_lines =
        pc_format("%s%s::providers." OURS " = " OURS "_providers\n", plan->last_lines, section);
    return true;
}

static void check(const struct plan *plan, const char *text, const char *module)
{
    const unsigned wanted = PC_TRIAL_STARTS | PC_TRIAL_HAS_DEFAULT | PC_TRIAL_HAS_PRIVCALL;
    CONF *after = parse(plan->path, text, " with our lines");
    const char *changed = pc_settings_find_changed(plan->before, after);

    if (changed != NULL)
        errx(PC_EXIT_FAILED, "our lines would change the section [%s] of %s; check how it ends",
             pc_printable(changed), plan->path);
    for (size_t i = 0; i < PC_COUNT(starts); i++)
        if (plan->is_changed[i] && pc_settings_try(after, starts[i].pointer, NULL) != wanted)
            errx(PC_EXIT_FAILED, "OpenSSL does not load the provider with %s: %s", plan->path,
                 dlopen(module, RTLD_NOW) == NULL ? dlerror() : "check how that file ends");
}

static bool has_dollar_in_names(const char *text)
{
    return pc_settings_parse(pc_format("%s\n\n" OURS "::a$b = 1\n", text), NULL) != NULL;
}

const char *pc_provider_prepare(const char *path, const char *text, const char *libraries)
{
    if (strlen(text) > MAX_SIZE)
        errx(PC_EXIT_FAILED, "%s must have at most 1 MiB", path);
    const char *module = pc_format("%sossl-modules/privcall.so", libraries);
    struct plan plan = {path, parse(path, text, ""), .first_lines = "", .last_lines = ""};

    require_free_names(&plan);
    for (size_t i = 0; i < PC_COUNT(starts); i++)
        plan.is_changed[i] = add_to_start(&plan, &starts[i]);

    pc_changes_put_text(FOR_OPENSSL_1, HEADING);
    pc_changes_put_text(FOR_OPENSSL_3,
                        pc_format(HEADING "%s%s%s\n", plan.last_lines, providers, module));
    pc_changes_put_text(PC_FIRST_FILE, pc_format(HEADING "%s", plan.first_lines));
    pc_changes_put_text(PC_LAST_FILE,
                        pc_format("%s%s\n", last_file, has_dollar_in_names(text) ? "on" : "off"));
    const char *new_text = pc_config_add_lines(text, *plan.first_lines != '\0');
    check(&plan, new_text, module);
    return new_text;
}
