/* Opens, calls, replaces and closes the key vault. */
#include "keys/client/connection.h"

#include "base/error.h"
#include "base/settings.h"
#include "key_vault.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define DEFAULT_TIMEOUT_MS 5000
#define MAX_CACHE_BYTES    (64U << 20)

/* Guards everything here. Changing `vault` takes `in_use` as well, so calls need only that. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t in_use = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static struct privcall_vault *vault;
static atomic_uint vault_number;
static atomic_uint copy_number = 1;
static unsigned long holders;
static struct privcall_options options;
static int wrapping_key_fd = -1;
static char backends[256];
static char bad_setting[PC_ERROR_SIZE]; /* why a setting was refused, or empty */

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

/* Other threads may have held `in_use`, and they do not exist in the child. */
static void unlock_in_child(void)
{
    in_use = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    if (strcmp(privcall_backend(vault), "process") == 0)
        copy_number++;
    unlock();
}

/* These are installed after the library's, so a fork takes our mutex first, as opening does. */
__attribute__((constructor(PC_CONNECTION_PRIORITY))) static void install_fork_handlers(void)
{
    (void)pthread_atfork(lock, unlock, unlock_in_child);
}

static const char *setting(const char *name)
{
    const char *value = secure_getenv(name);

    return value != NULL ? value : "";
}

/* A bad setting is reported when a key is loaded, since a hold cannot fail. */
static void read_settings(void)
{
    (void)snprintf(backends, sizeof backends, "%s", setting("PRIVCALL_BACKEND"));
    options = (struct privcall_options){.size = sizeof options, .timeout_ms = DEFAULT_TIMEOUT_MS};
    int err = pc_settings_read_flags(NULL, &options.flags);
    if (err == 0 && setting("PRIVCALL_TIMEOUT_MS")[0] != '\0')
        err = pc_settings_read_timeout(NULL, &options.timeout_ms);
    options.flags |= PRIVCALL_STATELESS;
    (void)snprintf(bad_setting, sizeof bad_setting, "%s", err != 0 ? privcall_error() : "");
}

/* Lanes may take half of what can be locked, and libcrypto needs some. */
static uint32_t cache_budget(void)
{
    struct rlimit limit = {0};

    (void)getrlimit(RLIMIT_MEMLOCK, &limit);
    return limit.rlim_max / 4 < MAX_CACHE_BYTES ? (uint32_t)(limit.rlim_max / 4) : MAX_CACHE_BYTES;
}

static void set_vault(struct privcall_vault *next)
{
    pthread_rwlock_wrlock(&in_use);
    struct privcall_vault *previous = vault;
    vault = next;
    vault_number++;
    pthread_rwlock_unlock(&in_use);
    privcall_close(previous);
}

/* Passes on the result of one of the library's functions. */
static int pass_on(int err, struct pc_failure *failure)
{
    if (err != 0)
        pc_failed_with(failure, PC_KEY_VAULT_FAILED, "%s", privcall_error());
    return err;
}

static int open_vault(struct pc_failure *failure)
{
    struct privcall_vault *opened;
    int64_t reason = PC_KEY_OK;

    if (bad_setting[0] != '\0')
        return pc_failed_with(failure, PC_KEY_VAULT_FAILED, "%s", bad_setting);
    /* While the variable is as it was, the library reads it, and names it in its errors. */
    options.backends = strcmp(backends, setting("PRIVCALL_BACKEND")) == 0 ? NULL : backends;
    int err = privcall_open(&opened, &key_vault_image, &options);
    if (err == 0)
        err = key_vault_start(opened, &reason, cache_budget());
    if (err == 0 && reason == PC_KEY_OK && wrapping_key_fd >= 0) {
        (void)lseek(wrapping_key_fd, 0, SEEK_SET);
        err = key_vault_read_wrapping_key(opened, &reason, wrapping_key_fd);
    }
    if (err == 0 && reason == PC_KEY_OK)
        err = privcall_lock(opened);
    if (err != 0 || reason != PC_KEY_OK) {
        privcall_close(opened);
        return err != 0 ? pass_on(err, failure) : pc_failed(failure, reason);
    }
    set_vault(opened);
    return 0;
}

void pc_keys_hold(void)
{
    lock();
    if (holders++ == 0)
        read_settings();
    unlock();
}

void pc_keys_release(void)
{
    lock();
    if (--holders == 0)
        set_vault(NULL);
    unlock();
}

uint32_t pc_connection_timeout_ms(void)
{
    return options.timeout_ms;
}

unsigned pc_connection_vault_number(void)
{
    return vault_number;
}

unsigned pc_connection_copy_number(void)
{
    return copy_number;
}

bool pc_connection_is_lost(void)
{
    lock();
    bool is_lost = vault == NULL || privcall_checkpoint(vault, 0) == -EOWNERDEAD;
    unlock();
    return is_lost;
}

/* A call that was in flight when the vault died is made again, which starts the standby. */
static int call_with_retry(pc_stub_call *call, void *arguments, int64_t *result)
{
    pthread_rwlock_rdlock(&in_use);
    int err = call(vault, result, arguments);
    if (err == -EOWNERDEAD)
        err = call(vault, result, arguments);
    pthread_rwlock_unlock(&in_use);
    return err;
}

int pc_connection_call(pc_stub_call *call, void *arguments, int64_t *result,
                       struct pc_failure *failure)
{
    int err = call_with_retry(call, arguments, result);

    if (err == -EOWNERDEAD)
        return pc_failed_with(failure, PC_KEY_LOST, "%s", privcall_error());
    return pass_on(err, failure);
}

/* Forgetting no key does nothing, and shows whether the vault answers. */
static int ping(struct privcall_vault *target, int64_t *result, void *arguments)
{
    (void)arguments;
    return key_vault_forget(target, result, NULL, 0);
}

/*
 * Replacing the vault loses every key that cannot be read again, so neither a stall nor a file
 * that crashes it may lead there. The old one is closed first, since `ring` allows only one.
 */
static int ensure_open(bool may_be_dead, struct pc_failure *failure)
{
    lock();
    if (may_be_dead && call_with_retry(ping, NULL, &(int64_t){0}) == -EOWNERDEAD)
        set_vault(NULL);
    int err = vault != NULL ? 0 : open_vault(failure);
    unlock();
    return err;
}

int pc_connection_open_and_call(pc_stub_call *call, void *arguments, int64_t *result,
                                struct pc_failure *failure)
{
    int err = -EOWNERDEAD;

    for (int tries = 0; tries < 2 && err == -EOWNERDEAD; tries++) {
        err = ensure_open(tries != 0, failure);
        if (err != 0)
            return err;
        err = call_with_retry(call, arguments, result);
    }
    return pass_on(err, failure);
}

int pc_connection_open(struct pc_failure *failure)
{
    return ensure_open(false, failure);
}

int pc_connection_open_shared(int fd, struct pc_failure *failure)
{
    wrapping_key_fd = fd;
    return pc_connection_open(failure);
}
