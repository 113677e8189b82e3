/* Opens a key file, and passes the descriptor and any passphrase to the vault's `load`. */
#include "keys/client/key_file.h"

#include "key_vault.h"
#include "keys/client/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct load {
    int fd;
    bool has_passphrase;
    size_t passphrase_size;
    char passphrase[PC_PASSPHRASE_MAX];
    struct pc_loaded_key *key;
};

static int check_status(const struct stat *status, const char *path, struct pc_failure *failure)
{
    if (!S_ISREG(status->st_mode))
        return pc_failed_with(failure, PC_KEY_FILE_NOT_REGULAR, "%s", path);
    if (status->st_size > PC_KEY_FILE_MAX)
        return pc_failed_with(failure, PC_KEY_FILE_TOO_BIG, "%s", path);
    return 0;
}

/* Checks before opening, which can disturb a device, and after, in case the file was replaced. */
int pc_key_file_open(const char *path, const char *name, struct pc_failure *failure)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return pc_failed_to_open(failure, name);
    int err = check_status(&status, name, failure);
    if (err != 0)
        return err;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return pc_failed_to_open(failure, name);
    err = fstat(fd, &status) != 0 ? pc_failed_to_open(failure, name)
                                  : check_status(&status, name, failure);
    if (err != 0)
        close(fd);
    return err != 0 ? err : fd;
}

static int call_load(struct privcall_vault *vault, int64_t *result, void *arguments)
{
    struct load *load = arguments;
    struct pc_loaded_key *key = load->key;
    size_t report_size = sizeof key->report;

    (void)lseek(load->fd, 0, SEEK_SET);
    key->is_encrypted = load->has_passphrase;
    key->vault_number = pc_connection_vault_number();
    key->sealed_size = PC_SEALED_MAX;
    return key_vault_load(vault, result, load->fd, load->has_passphrase, load->passphrase,
                          load->passphrase_size, &key->report, &report_size, key->sealed,
                          &key->sealed_size);
}

static int read_in_vault(struct load *load, const char *path, pc_ask_passphrase *ask,
                         void *ask_argument, struct pc_failure *failure)
{
    const char *name = load->key->report.name;
    int64_t reason;

    int err = pc_connection_open_and_call(call_load, load, &reason, failure);
    if (err == 0 && reason == PC_KEY_NEEDS_PASSPHRASE && ask != NULL &&
        ask(ask_argument, load->passphrase, PC_PASSPHRASE_MAX, &load->passphrase_size) &&
        load->passphrase_size <= PC_PASSPHRASE_MAX) {
        load->has_passphrase = true;
        err = pc_connection_open_and_call(call_load, load, &reason, failure);
    }
    if (err != 0 || reason == PC_KEY_OK)
        return err;
    return pc_failed_with(failure, reason, "%s%s%s", path, name[0] != '\0' ? " is " : "", name);
}

int pc_key_file_load_open(int fd, const char *name, pc_ask_passphrase *ask, void *ask_argument,
                          struct pc_loaded_key **loaded, struct pc_failure *failure)
{
    struct load load = {.fd = fd, .key = calloc(1, sizeof *load.key)};

    *loaded = load.key;
    if (load.key == NULL)
        return pc_failed(failure, PC_KEY_NO_MEMORY);
    int err = read_in_vault(&load, name, ask, ask_argument, failure);
    explicit_bzero(&load, sizeof load);
    return err;
}

int pc_key_file_load(const char *path, pc_ask_passphrase *ask, void *ask_argument,
                     struct pc_loaded_key **loaded, struct pc_failure *failure)
{
    int fd = pc_key_file_open(path, path, failure);

    *loaded = NULL;
    if (fd < 0)
        return fd;
    int err = pc_key_file_load_open(fd, path, ask, ask_argument, loaded, failure);
    close(fd);
    return err;
}

void pc_loaded_key_free(struct pc_loaded_key *key)
{
    if (key != NULL)
        explicit_bzero(key, sizeof *key);
    free(key);
}
