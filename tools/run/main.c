/*
 * `privcall run`: starts a command with OPENSSL_CONF set to our openssl.cnf, which adds the
 * provider. The PRIVCALL_RUN_ variables tell that file which settings the command would have had.
 */
#include "common/commands.h"
#include "common/files.h"
#include "common/list.h"
#include "common/options.h"
#include "common/strings.h"
#include "run/libcrypto.h"
#include "run/protectable.h"
#include "run/trial.h"

#include <err.h>
#include <errno.h>
#include <openssl/conf.h>
#include <openssl/err.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OUR_CONFIG "/privcall/openssl.cnf"
#define OF_ENABLE  "providers.privcall_enable"
#define PREFIX     "PRIVCALL_RUN_"
#define OFF        "0 no NO false FALSE off OFF"
/* These are the statuses of env(1). */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND  127
/* Before 3.3, any value of `activate` activates a provider. */
#define FIRST_TO_READ_ACTIVATE 0x30300000UL
#define FIRST_WITHOUT_ENGINES  0x40000000UL

static const char usage[] =
    "usage: privcall run [--session-keys[=BACKEND]] [--] COMMAND [ARGUMENT...]\n"
    "\n"
    "Runs an OpenSSL program so that it can use link files, with the OpenSSL\n"
    "settings that it would have had. `privcall key link` makes such a file.\n"
    "\n"
    "Options:\n"
    "  --session-keys[=BACKEND]  Keep the secrets of each TLS connection in a vault\n"
    "                            too, on process (the default) or pkey.\n"
    "  -h, --help                Print this help.\n"
    "\n"
    "Environment:\n"
    "  OPENSSL_CONF         The OpenSSL settings to keep, if not the program's own.\n"
    "  PRIVCALL_ACCEPT      Must have code-gaps for pkey.\n"
    "  PRIVCALL_BACKEND     The back ends for the keys' vault, with commas, in order\n"
    "                       of preference. The default is process.\n"
    "  PRIVCALL_TIMEOUT_MS  The longest that one use of a key may take.\n"
    "\n"
    "Exit status:\n"
    "  1    OpenSSL's settings or the provider cannot be read, or COMMAND's\n"
    "       session keys cannot be protected.\n"
    "  2    The command line is wrong.\n"
    "  126  COMMAND cannot be run.\n"
    "  127  COMMAND was not found.\n"
    "  any  Once COMMAND runs, the status is its own.\n"
    "\n"
    "Example:\n"
    "  privcall run -- nginx -g 'daemon off;'\n";

/* All the modules that OpenSSL has. openssl.cnf has room for as many lines. */
#define MODULE_COUNT 7
#define MODULES      "oid_section stbl_section providers alg_section random engines ssl_conf"

/* The configuration that the command would have had, and the version of OpenSSL that reads it. */
struct settings {
    CONF *config;
    const char *path;
    unsigned long version; /* 0 if it is unknown */
};

/* NULL takes the variable away. */
static void set_variable(const char *name, const char *value)
{
    char *full_name = pc_format(PREFIX "%s", name);

    if ((value != NULL ? setenv(full_name, value, 1) : unsetenv(full_name)) != 0)
        err(PC_EXIT_FAILED, "cannot set %s", full_name);
}

static const char *require_installed(const char *relative)
{
    const char *path = pc_installed_path(relative);

    if (access(path, R_OK) != 0)
        err(PC_EXIT_FAILED, "install privcall again: cannot read %s", path);
    return path;
}

/* What OPENSSL_CONF was before any `privcall run`. */
static const char *find_named_config(void)
{
    const char *named = getenv("OPENSSL_CONF");

    if (named == NULL || !pc_ends_with(named, OUR_CONFIG))
        return named;
    return getenv(PREFIX "ASSUMED") != NULL ? NULL : getenv(PREFIX "CONF");
}

/* Gives an absolute path, since servers change folder. To OpenSSL, a missing file is empty. */
static const char *locate_config(const char *path)
{
    if (access(path, F_OK) != 0 && errno == ENOENT)
        return "/dev/null";
    const char *found = path[0] == '/' ? pc_format("%s", path) : realpath(path, NULL);
    if (found == NULL)
        err(PC_EXIT_FAILED, "cannot read %s", path);
    return found;
}

static const char *describe_openssl_error(void)
{
    unsigned long error = ERR_peek_last_error();
    unsigned long first = ERR_peek_error();
    const char *cause = ERR_GET_REASON(error) == ERR_R_SYS_LIB && ERR_SYSTEM_ERROR(first)
                            ? strerror(ERR_GET_REASON(first))
                            : ERR_reason_error_string(error);

    return cause != NULL ? cause : "unknown error";
}

static CONF *read_config(const char *path)
{
    CONF *config = NCONF_new(NULL);
    struct stat status;
    long line = 0;

    /* A pipe that was read here would be empty for the program. */
    if (strcmp(path, "/dev/null") != 0 && stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        errx(PC_EXIT_FAILED, "%s is not a regular file; set OPENSSL_CONF to one", path);
    if (config == NULL || NCONF_load(config, path, &line) <= 0)
        errx(PC_EXIT_FAILED, "OpenSSL cannot read %s, line %ld: %s; mend it or set OPENSSL_CONF",
             path, line, describe_openssl_error());
    return config;
}

static STACK_OF(CONF_VALUE) *
    require_section(const struct settings *settings, const char *section, const char *named_by)
{
    STACK_OF(CONF_VALUE) *lines = NCONF_get_section(settings->config, section);

    if (lines == NULL)
        errx(PC_EXIT_FAILED, "%s has no section [%s], which its %s names", settings->path, section,
             named_by);
    return lines;
}

/* OpenSSL lets any word and a dot come before a name, so that a section can repeat it. */
static const char *after_dot(const char *name)
{
    const char *dot = strchr(name, '.');

    return dot != NULL ? dot + 1 : name;
}

static const char *find_last_value(const CONF *config, const char *section, const char *name)
{
    STACK_OF(CONF_VALUE) *lines = NCONF_get_section(config, section);

    for (int i = sk_CONF_VALUE_num(lines) - 1; i >= 0; i--)
        if (strcmp(after_dot(sk_CONF_VALUE_value(lines, i)->name), name) == 0)
            return sk_CONF_VALUE_value(lines, i)->value;
    return NULL;
}

/* Whether OpenSSL would fall back on its default provider, were it not for ours. */
static bool needs_default(const struct settings *settings, const char *section)
{
    STACK_OF(CONF_VALUE) *providers = NCONF_get_section(settings->config, section);
    bool reads_value = settings->version >= FIRST_TO_READ_ACTIVATE;
    bool has_on = false;
    bool has_default_off = false;
    const char *turned_off = NULL;

    for (int i = 0; i < sk_CONF_VALUE_num(providers); i++) {
        const CONF_VALUE *provider = sk_CONF_VALUE_value(providers, i);
        const char *value = find_last_value(settings->config, provider->value, "activate");

        require_section(settings, provider->value, provider->name);
        if (value == NULL)
            continue;
        if (pc_is_among(value, OFF)) {
            turned_off = provider->value;
            has_default_off |= strcmp(after_dot(provider->name), "default") == 0;
        } else if (pc_is_among(value, "1 yes YES true TRUE on ON") || !reads_value) {
            has_on = true;
        } else {
            errx(PC_EXIT_FAILED, "this OpenSSL stops at `activate = %s` in [%s] of %s; write 1",
                 value, provider->value, settings->path);
        }
    }
    /* If `default` itself is turned off, old versions activate it and new ones fall back on it. */
    if (has_on || turned_off == NULL || has_default_off)
        return !has_on;
    if (settings->version == 0)
        errx(PC_EXIT_FAILED,
             "`activate` in [%s] of %s means off from OpenSSL 3.3 but on before it, and the "
             "command's version is unknown; remove that line",
             turned_off, settings->path);
    return reads_value;
}

static bool activates_default(const struct settings *settings, const char *section)
{
    const char *own = find_last_value(settings->config, section, "default");
    const char *value = own != NULL ? find_last_value(settings->config, own, "activate") : NULL;

    return value != NULL && !pc_is_among(value, OFF);
}

/* The session provider would lose its ciphers and KDFs to the one that these choose. */
static void refuse_properties(const struct settings *settings, const char *section)
{
    const char *query = find_last_value(settings->config, section, "default_properties");

    if (query != NULL &&
        (strcasestr(query, "provider") != NULL || strcasestr(query, "fips=yes") != NULL))
        errx(PC_EXIT_FAILED,
             "--session-keys cannot work with `default_properties = %s` in [%s] of %s", query,
             section, settings->path);
}

/* Has a line of our start-up section include a module's file. NULL leaves that line out. */
static void set_line(int index, const char *file)
{
    set_variable(pc_format("LINE_%d", index + 1), file);
}

/* A setting that cannot be carried over stops the command, rather than be dropped. */
static void pass_on_modules(const struct settings *settings, bool has_session_keys)
{
    const char *start = NCONF_get_string(settings->config, NULL, "openssl_conf");
    STACK_OF(CONF_VALUE) *lines = NULL;
    struct pc_list passed = {0};
    bool adds_default = true;

    if (start != NULL)
        lines = require_section(settings, start, "openssl_conf");
    for (int i = 0; i < MODULE_COUNT; i++)
        set_line(i, NULL);
    for (int i = 0; i < sk_CONF_VALUE_num(lines); i++) {
        const CONF_VALUE *line = sk_CONF_VALUE_value(lines, i);
        /* A line's name is a module, and then perhaps a dot and anything. */
        const char *module = pc_format("%.*s", (int)strcspn(line->name, "."), line->name);

        /* The command gets our provider in place of the one from `privcall enable`. */
        if (strcmp(line->name, OF_ENABLE) == 0)
            continue;
        if (!pc_is_among(module, MODULES) || pc_list_has(&passed, module))
            errx(PC_EXIT_FAILED,
                 "cannot keep `%s` in [%s] of %s; activate the provider in that file instead",
                 line->name, start, settings->path);
        if (strcmp(module, "engines") == 0 && settings->version >= FIRST_WITHOUT_ENGINES)
            errx(PC_EXIT_FAILED, "OpenSSL 4 has no engines, and stops at `%s` in [%s] of %s",
                 line->name, start, settings->path);
        require_section(settings, line->value, line->name);
        if (strcmp(module, "providers") == 0) {
            adds_default = needs_default(settings, line->value);
            if (has_session_keys && !adds_default && !activates_default(settings, line->value))
                errx(PC_EXIT_FAILED,
                     "--session-keys needs OpenSSL's default provider, which [%s] of %s leaves out",
                     line->value, settings->path);
        }
        if (has_session_keys && strcmp(module, "alg_section") == 0)
            refuse_properties(settings, line->value);
        set_line((int)passed.count,
                 require_installed(pc_format("lib/privcall/run/%s.cnf", module)));
        set_variable(module, line->value);
        pc_list_add(&passed, module);
    }
    set_variable("ADDED", adds_default ? "privcall_with_default" : "privcall_alone");
}

/*
 * Parses our file as the command will, since OpenSSL silently ignores one that it cannot parse. A
 * byte order mark is such an error in an included file, though not in the outermost one.
 */
static void require_inclusion(const char *our_config, const char *path)
{
    CONF *config = NCONF_new(NULL);

    ERR_clear_error();
    if (config == NULL || NCONF_load(config, our_config, NULL) <= 0)
        errx(PC_EXIT_FAILED, "OpenSSL cannot include %s: %s; remove any byte order mark", path,
             describe_openssl_error());
    NCONF_free(config);
}

/* `backend` is NULL for none. */
static void choose_session_keys(const char *backend)
{
    bool is_on = backend != NULL;

    if (is_on && strcmp(backend, "process") != 0 && strcmp(backend, "pkey") != 0)
        pc_stop_usage("session keys can be on process or pkey, and not on '%s'", backend);
    set_variable("SESSION_KEYS", backend);
    set_variable("SESSIONS", is_on ? "privcall_sessions" : NULL);
    set_variable("SESSIONS_MODULE",
                 is_on ? require_installed("lib/ossl-modules/privcall-sessions.so") : NULL);
}

static void turn_providers_on(const char *command, bool has_session_keys)
{
    const char *module = require_installed("lib/ossl-modules/privcall.so");
    const char *our_config = require_installed("lib" OUR_CONFIG);
    struct pc_command_libcrypto libcrypto = pc_find_libcrypto(command);
    const char *named = find_named_config();
    char *assumed = named == NULL ? pc_format("%s/openssl.cnf", libcrypto.folder) : NULL;
    const char *path = locate_config(named != NULL ? named : assumed);
    struct settings settings = {read_config(path), path, libcrypto.version};

    pass_on_modules(&settings, has_session_keys);
    set_variable("INIT", "privcall_init");
    set_variable("CONF", path);
    set_variable("ASSUMED", assumed);
    set_variable("MODULE", module);
    if (setenv("OPENSSL_CONF", our_config, 1) != 0)
        err(PC_EXIT_FAILED, "cannot set OPENSSL_CONF");
    require_inclusion(our_config, path);
    if (has_session_keys)
        pc_require_session_vault(our_config);
}

int main(int argc, char **argv)
{
    char **command;
    /* A `privcall run` inside another must not take its protection away. */
    const char *session_keys = getenv(PREFIX "SESSION_KEYS");
    const struct pc_command_line line = {
        .help = usage,
        .options = {{"--session-keys", .value = &session_keys, .implied = "process"}},
        .rest = &command,
        .advice = "put -- before such a command"};

    program_invocation_short_name = "privcall run";
    pc_read_command_line(&line, argc, argv);
    if (*command == NULL)
        errx(PC_EXIT_USAGE, "name a command, as in `privcall run -- nginx`");

    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
    choose_session_keys(session_keys != NULL ? pc_format("%s", session_keys) : NULL);
    if (session_keys != NULL)
        pc_require_protectable(command);
    turn_providers_on(*command, session_keys != NULL);
    execvp(*command, command);
    err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s", *command);
}
