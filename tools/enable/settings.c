/* Parses, compares and tries out OpenSSL's settings. */
#include "enable/settings.h"

#include "common/commands.h"

#include <err.h>
#include <openssl/err.h>
#include <openssl/provider.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Somebody else's provider may wait for a device. */
#define TRIAL_SECONDS 60

CONF *pc_settings_parse(const char *text, long *line)
{
    BIO *source = BIO_new_mem_buf(text, -1);
    CONF *settings = NCONF_new(NULL);

    if (source == NULL || settings == NULL)
        errx(PC_EXIT_FAILED, "out of memory");
    ERR_clear_error();
    bool is_parsed = NCONF_load_bio(settings, source, line) > 0;
    BIO_free(source);
    return is_parsed ? settings : NULL;
}

static int load(const CONF *settings, const char *pointer, const char *provider)
{
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    alarm(TRIAL_SECONDS);
    ERR_clear_error();
    if (CONF_modules_load(settings, pointer, 0) <= 0) {
        ERR_print_errors_fp(stderr);
        return 0;
    }
    if (provider != NULL && OSSL_PROVIDER_load(NULL, provider) == NULL)
        return 0;
    return PC_TRIAL_STARTS | (OSSL_PROVIDER_available(NULL, "default") ? PC_TRIAL_HAS_DEFAULT : 0) |
           (OSSL_PROVIDER_available(NULL, PC_MACHINE_PROVIDER) ? PC_TRIAL_HAS_PRIVCALL : 0);
}

unsigned pc_settings_try(const CONF *settings, const char *pointer, const char *provider)
{
    int status;

    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child == 0)
        _exit(load(settings, pointer, provider));
    if (child < 0 || waitpid(child, &status, 0) < 0)
        err(PC_EXIT_FAILED, "cannot try OpenSSL's settings");
    return WIFEXITED(status) ? (unsigned)WEXITSTATUS(status) : 0;
}

/* We add to the start of the default section, whose order means nothing. */
static bool is_kept(const CONF *before, const CONF *after, const char *section)
{
    STACK_OF(CONF_VALUE) *old_lines = NCONF_get_section(before, section);
    STACK_OF(CONF_VALUE) *new_lines = NCONF_get_section(after, section);
    int added = sk_CONF_VALUE_num(new_lines) - sk_CONF_VALUE_num(old_lines);
    int skipped = strcmp(section, "default") == 0 ? added : 0;

    for (int i = 0; added >= 0 && i < sk_CONF_VALUE_num(old_lines); i++) {
        const CONF_VALUE *old = sk_CONF_VALUE_value(old_lines, i);
        const CONF_VALUE *new = sk_CONF_VALUE_value(new_lines, skipped + i);

        if (strcmp(old->name, new->name) != 0 || strcmp(old->value, new->value) != 0)
            return false;
    }
    return added >= 0;
}

const char *pc_settings_find_changed(const CONF *before, const CONF *after)
{
    STACK_OF(OPENSSL_CSTRING) *sections = NCONF_get_section_names(before);

    if (sections == NULL)
        errx(PC_EXIT_FAILED, "out of memory");
    for (int i = 0; i < sk_OPENSSL_CSTRING_num(sections); i++)
        if (!is_kept(before, after, sk_OPENSSL_CSTRING_value(sections, i)))
            return sk_OPENSSL_CSTRING_value(sections, i);
    return NULL;
}
