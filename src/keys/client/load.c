#include "keys/client/load.h"

#include "key_vault.h"
#include "keys/client/connection.h"
#include "keys/client/public_half.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/core_names.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct load {
    int fd;
    bool has_passphrase;
    size_t passphrase_size;
    char passphrase[PEM_BUFSIZE];
    struct pc_key_report report;
    size_t sealed_size;
    unsigned char sealed[PC_SEALED_MAX];
};

static bool fail_with_errno(const char *path, struct pc_failure *failure)
{
    if (errno == ENOENT)
        return pc_failed_with(failure, PC_KEY_FILE_MISSING, "%s", path);
    if (errno == EACCES)
        return pc_failed_with(failure, PC_KEY_FILE_DENIED, "%s", path);
    return pc_failed_with(failure, PC_KEY_FILE_UNREADABLE, "%s: %s", path, strerror(errno));
}

static bool is_acceptable(const struct stat *status, const char *path, struct pc_failure *failure)
{
    if (!S_ISREG(status->st_mode))
        return pc_failed_with(failure, PC_KEY_FILE_NOT_REGULAR, "%s", path);
    return status->st_size <= PC_KEY_FILE_MAX ||
           pc_failed_with(failure, PC_KEY_FILE_TOO_BIG, "%s", path);
}

/* Looks before opening, which can disturb a device, and again after, in case of a swap. */
static bool open_key_file(const char *path, int *fd, struct pc_failure *failure)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return fail_with_errno(path, failure);
    if (!is_acceptable(&status, path, failure))
        return false;
    *fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (*fd < 0 || fstat(*fd, &status) != 0)
        return fail_with_errno(path, failure);
    return is_acceptable(&status, path, failure);
}

static int call_load(struct privcall_vault *vault, int64_t *result, void *arguments)
{
    struct load *load = arguments;
    size_t report_size = sizeof load->report;

    (void)lseek(load->fd, 0, SEEK_SET);
    load->sealed_size = sizeof load->sealed;
    return key_vault_load(vault, result, load->fd, load->has_passphrase, load->passphrase,
                          load->passphrase_size, &load->report, &report_size, load->sealed,
                          &load->sealed_size);
}

static bool ask_passphrase(struct load *load, const char *path, OSSL_PASSPHRASE_CALLBACK *ask,
                           void *ask_argument)
{
    const OSSL_PARAM about[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_PASSPHRASE_PARAM_INFO, (char *)path, 0),
        OSSL_PARAM_END,
    };

    load->has_passphrase = ask != NULL &&
                           ask(load->passphrase, sizeof load->passphrase, &load->passphrase_size,
                               about, ask_argument) &&
                           load->passphrase_size <= sizeof load->passphrase;
    return load->has_passphrase;
}

static bool read_in_vault(struct load *load, const char *path, OSSL_PASSPHRASE_CALLBACK *ask,
                          void *ask_argument, struct pc_failure *failure)
{
    const char *name = load->report.name;
    int64_t reason;

    if (!pc_connection_open_and_call(call_load, load, &reason, failure))
        return false;
    if (reason == PC_KEY_NEEDS_PASSPHRASE && ask_passphrase(load, path, ask, ask_argument) &&
        !pc_connection_open_and_call(call_load, load, &reason, failure))
        return false;
    return reason == PC_KEY_OK ||
           pc_failed_with(failure, reason, "%s%s%s", path, name[0] != '\0' ? " is " : "", name);
}

struct pc_key *pc_key_load(OSSL_LIB_CTX *library, const char *path, OSSL_PASSPHRASE_CALLBACK *ask,
                           void *ask_argument, struct pc_failure *failure)
{
    struct load *load = calloc(1, sizeof *load); /* too large for the stack of an async job */
    struct pc_key *key = NULL;

    if (load == NULL) {
        pc_failed(failure, PC_KEY_NO_MEMORY);
        return NULL;
    }
    load->fd = -1;
    if (open_key_file(path, &load->fd, failure) &&
        read_in_vault(load, path, ask, ask_argument, failure)) {
        key = pc_key_create(library, load->report.type,
                            pc_public_half_from_report(library, &load->report),
                            (struct pc_bytes){load->sealed, load->sealed_size});
        if (key != NULL)
            key->came_with_certificate = load->report.has_certificate != 0;
        else
            pc_failed_with(failure, PC_KEY_TYPE_UNSUPPORTED,
                           "%s: no other active provider takes its public half", path);
    }
    if (load->fd >= 0)
        close(load->fd);
    explicit_bzero(load, sizeof *load);
    free(load);
    return key;
}
