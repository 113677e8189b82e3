#include "keys/client/private_half.h"

#include "key_vault.h"
#include "keys/client/connection.h"
#include "keys/client/public_half.h"

#include <errno.h>
#include <openssl/err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

struct pc_private_half {
    atomic_uint used_in; /* the copy of the vault that has a working copy of the key, or 0 */
    /* A call reads `sealed` only if this names the open vault, and it changes only if not. */
    atomic_uint vault_number;
    void *sealed;
    size_t sealed_size;
    bool is_encrypted;
    OSSL_LIB_CTX *library;
    EVP_PKEY *public_half;
    LIST_ENTRY(pc_private_half) in_list;
    char path[];
};

/* Guards the list, and the reading again of any key. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, pc_private_half) halves = LIST_HEAD_INITIALIZER(halves);

/* The sealed key would go on working for whoever found it. */
static void wipe_sealed(struct pc_private_half *half)
{
    if (half->sealed != NULL)
        explicit_bzero(half->sealed, half->sealed_size);
    free(half->sealed);
}

static bool take_sealed(struct pc_private_half *half, const struct pc_loaded_key *loaded)
{
    void *sealed = malloc(loaded->sealed_size);

    if (sealed == NULL)
        return false;
    wipe_sealed(half);
    half->sealed = memcpy(sealed, loaded->sealed, loaded->sealed_size);
    half->sealed_size = loaded->sealed_size;
    half->vault_number = loaded->vault_number;
    return true;
}

struct pc_private_half *pc_private_half_create(const char *path, const struct pc_loaded_key *loaded,
                                               OSSL_LIB_CTX *library, EVP_PKEY *public_half)
{
    size_t path_size = strlen(path) + 1;
    struct pc_private_half *half = calloc(1, sizeof *half + path_size);

    if (half == NULL)
        return NULL;
    if (!take_sealed(half, loaded) || !EVP_PKEY_up_ref(public_half)) {
        wipe_sealed(half);
        free(half);
        return NULL;
    }
    half->is_encrypted = loaded->is_encrypted;
    half->library = library;
    half->public_half = public_half;
    memcpy(half->path, path, path_size);
    pc_connection_hold();
    pthread_mutex_lock(&mutex);
    LIST_INSERT_HEAD(&halves, half, in_list);
    pthread_mutex_unlock(&mutex);
    return half;
}

struct call {
    const struct pc_private_half *half;
    pc_key_stub *stub;
    void *arguments;
};

static int call_with_key(struct privcall_vault *vault, int64_t *result, void *arguments)
{
    const struct call *call = arguments;
    const struct pc_private_half *half = call->half;

    if (half->vault_number != pc_connection_vault_number()) {
        *result = PC_KEY_LOST;
        return 0;
    }
    return call->stub(vault, result, (struct pc_bytes){half->sealed, half->sealed_size},
                      call->arguments);
}

static bool try_call(struct call call, struct pc_failure *failure)
{
    int64_t reason;

    return pc_connection_call(call_with_key, &call, &reason, failure) &&
           (reason == PC_KEY_OK || pc_failed(failure, reason));
}

static int call_forget(struct privcall_vault *vault, int64_t *result, struct pc_bytes sealed,
                       void *arguments)
{
    (void)arguments;
    return key_vault_forget(vault, result, sealed.data, sealed.size);
}

void pc_private_half_free(struct pc_private_half *half)
{
    struct pc_failure ignored; /* a vault that fails has lost its working copies anyway */

    if (half == NULL)
        return;
    pthread_mutex_lock(&mutex);
    LIST_REMOVE(half, in_list);
    pthread_mutex_unlock(&mutex);
    if (half->used_in == pc_connection_copy_number())
        (void)try_call((struct call){half, call_forget, NULL}, &ignored);
    pc_connection_release();
    EVP_PKEY_free(half->public_half);
    wipe_sealed(half);
    free(half);
}

static bool is_same_key(const struct pc_private_half *half, const struct pc_loaded_key *loaded)
{
    ERR_set_mark();
    EVP_PKEY *found = pc_public_half_from_report(half->library, &loaded->report);
    bool is_same = found != NULL && EVP_PKEY_eq(found, half->public_half) == 1;
    EVP_PKEY_free(found);
    ERR_pop_to_mark();
    return is_same;
}

/* With the mutex held. */
static bool read_again(struct pc_private_half *half, struct pc_failure *failure)
{
    struct pc_failure cause;

    if (half->is_encrypted)
        return pc_failed_with(failure, PC_KEY_LOST, "%s is encrypted, and no passphrase is kept",
                              half->path);
    struct pc_loaded_key *loaded = pc_key_file_load(half->path, NULL, NULL, &cause);
    if (loaded == NULL)
        return pc_failed_with(failure, PC_KEY_LOST, "%s: %s", pc_reason_texts[cause.reason],
                              cause.detail);
    bool is_usable =
        loaded->vault_number == half->vault_number ||
        ((is_same_key(half, loaded) ||
          pc_failed_with(failure, PC_KEY_LOST, "%s now holds another key", half->path)) &&
         (take_sealed(half, loaded) || pc_failed(failure, PC_KEY_NO_MEMORY)));
    pc_loaded_key_free(loaded);
    return is_usable;
}

bool pc_private_half_call(struct pc_private_half *half, pc_key_stub *stub, void *arguments,
                          struct pc_failure *failure)
{
    const struct call call = {half, stub, arguments};
    unsigned vault_number = half->vault_number;

    if (half->used_in != pc_connection_copy_number())
        half->used_in = pc_connection_copy_number();
    if (try_call(call, failure))
        return true;
    if (failure->reason != PC_KEY_LOST)
        return false;
    pthread_mutex_lock(&mutex);
    bool is_back = half->vault_number != vault_number || read_again(half, failure);
    pthread_mutex_unlock(&mutex);
    return is_back && try_call(call, failure);
}

static bool read_lost_keys_again(bool is_vault_lost)
{
    struct pc_failure ignored; /* the child's first use of the key gives the cause */
    bool has_all = true;

    for (struct pc_private_half *half = LIST_FIRST(&halves); half != NULL;
         half = LIST_NEXT(half, in_list))
        if (!half->is_encrypted &&
            (is_vault_lost || half->vault_number != pc_connection_vault_number()))
            has_all &= read_again(half, &ignored);
    return has_all;
}

/* A server's master can read the key files, and the worker that it forks may not. */
static void before_fork(void)
{
    static unsigned vault_with_all_keys;
    int saved_errno = errno;

    pthread_mutex_lock(&mutex);
    bool is_lost = !LIST_EMPTY(&halves) && pc_connection_is_lost();
    if ((is_lost || vault_with_all_keys != pc_connection_vault_number()) &&
        read_lost_keys_again(is_lost))
        vault_with_all_keys = pc_connection_vault_number();
    errno = saved_errno;
}

static void after_fork(void)
{
    pthread_mutex_unlock(&mutex);
}

/* After the connection's, so that a fork takes this mutex first, as read_again() does. */
__attribute__((constructor(PC_CONNECTION_PRIORITY + 1))) static void install_fork_handlers(void)
{
    (void)pthread_atfork(before_fork, after_fork, after_fork);
}
