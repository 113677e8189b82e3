#include "keys/openssl/assumed_config.h"

#include <dlfcn.h>
#include <errno.h>
#include <openssl/conf.h>
#include <openssl/err.h>
#include <openssl/params.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* The start-up section, a module's, and a provider's. */
#define MAX_DEPTH 3

/* NULL if the libcrypto that has `function` does not export its names. */
static char *find_own_config(const void *function)
{
    Dl_info found;
    char *path;

    void *library =
        dladdr(function, &found) != 0 ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (library == NULL)
        return NULL;
    const char *(*get_folder)(void) = dlsym(library, "X509_get_default_cert_area");
    if (get_folder == NULL || asprintf(&path, "%s/openssl.cnf", get_folder()) < 0)
        path = NULL;
    dlclose(library);
    return path;
}

static bool is_same_file(const char *first, const char *second)
{
    struct stat one;
    struct stat other;

    return stat(first, &one) == 0 && stat(second, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it. */
static bool has_only_empty_sections(const CONF *config, const char *section, int depth)
{
    STACK_OF(CONF_VALUE) *lines = NCONF_get_section(config, section);

    if (lines == NULL || depth > MAX_DEPTH)
        return false;
    for (int i = 0; i < sk_CONF_VALUE_num(lines); i++)
        if (!has_only_empty_sections(config, sk_CONF_VALUE_value(lines, i)->value, depth + 1))
            return false;
    return true;
}

/* This holds for the file that OpenSSL ships. */
static bool sets_nothing(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return errno == ENOENT;
    ERR_set_mark();
    CONF *config = S_ISREG(status.st_mode) ? NCONF_new(NULL) : NULL;
    bool is_read = config != NULL && NCONF_load(config, path, NULL) > 0;
    const char *start = is_read ? NCONF_get_string(config, NULL, "openssl_conf") : NULL;
    bool is_empty = is_read && (start == NULL || has_only_empty_sections(config, start, 1));
    NCONF_free(config);
    ERR_pop_to_mark();
    return is_empty;
}

static bool fits(const char *assumed, const void *core_function)
{
    char *own = find_own_config(core_function);
    bool is_another = own != NULL && !is_same_file(own, assumed);
    bool has_lost_settings = is_another && !sets_nothing(own);

    if (has_lost_settings || (is_another && !sets_nothing(assumed)))
        fprintf(stderr,
                "privcall run: %s got the settings in %s, but its OpenSSL reads %s%s; name the "
                "right file in OPENSSL_CONF\n",
                program_invocation_short_name, assumed, own,
                has_lost_settings ? ", so it may use no link" : "");
    free(own);
    return !has_lost_settings;
}

bool pc_assumed_config_fits(const OSSL_CORE_HANDLE *handle,
                            OSSL_FUNC_core_get_params_fn *get_params)
{
    /* The first libcrypto to load us is the program's. A later one may be only our own. */
    static _Atomic enum {
        UNKNOWN,
        FITS,
        DIFFERS
    } verdict;
    char *assumed = NULL;
    OSSL_PARAM params[] = {OSSL_PARAM_utf8_ptr("assumed_config", &assumed, 0), OSSL_PARAM_END};

    if (get_params == NULL || !get_params(handle, params) || assumed == NULL || *assumed == '\0')
        return true;
    if (verdict == UNKNOWN)
        verdict = fits(assumed, get_params) ? FITS : DIFFERS;
    return verdict == FITS;
}
