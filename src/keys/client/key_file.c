#include "keys/client/key_file.h"

#include "key_vault.h"
#include "keys/client/connection.h"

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
    struct pc_loaded_key *key;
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
    struct pc_loaded_key *key = load->key;
    size_t report_size = sizeof key->report;

    (void)lseek(load->fd, 0, SEEK_SET);
    key->is_encrypted = load->has_passphrase;
    key->vault_number = pc_connection_vault_number();
    key->sealed_size = sizeof key->sealed;
    return key_vault_load(vault, result, load->fd, load->has_passphrase, load->passphrase,
                          load->passphrase_size, &key->report, &report_size, key->sealed,
                          &key->sealed_size);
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
    const char *name = load->key->report.name;
    int64_t reason;

    if (!pc_connection_open_and_call(call_load, load, &reason, failure))
        return false;
    if (reason == PC_KEY_NEEDS_PASSPHRASE && ask_passphrase(load, path, ask, ask_argument) &&
        !pc_connection_open_and_call(call_load, load, &reason, failure))
        return false;
    return reason == PC_KEY_OK ||
           pc_failed_with(failure, reason, "%s%s%s", path, name[0] != '\0' ? " is " : "", name);
}

struct pc_loaded_key *pc_key_file_load(const char *path, OSSL_PASSPHRASE_CALLBACK *ask,
                                       void *ask_argument, struct pc_failure *failure)
{
    struct load load = {.fd = -1, .key = calloc(1, sizeof *load.key)};
    struct pc_loaded_key *key = load.key;

    if (key == NULL) {
        pc_failed(failure, PC_KEY_NO_MEMORY);
        return NULL;
    }
    bool is_loaded = open_key_file(path, &load.fd, failure) &&
                     read_in_vault(&load, path, ask, ask_argument, failure);
    if (load.fd >= 0)
        close(load.fd);
    explicit_bzero(&load, sizeof load);
    if (is_loaded)
        return key;
    pc_loaded_key_free(key);
    return NULL;
}

void pc_loaded_key_free(struct pc_loaded_key *key)
{
    if (key != NULL)
        explicit_bzero(key, sizeof *key);
    free(key);
}
