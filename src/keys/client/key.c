/*
 * The program holds each private key sealed by the vault, and sends it with every call. If every
 * copy of that vault is lost, a new vault reads the key's file again.
 *
 * For a service link the program holds the service's capability instead, and has no vault.
 */
#include "keys/client/key.h"

#include "key_vault.h"
#include "keys/client/connection.h"
#include "keys/client/environment.h"
#include "keys/client/key_file.h"
#include "keys/client/record.h"
#include "keys/client/sealed_key.h"
#include "keys/client/service.h"
#include "keys/client/service_socket.h"
#include "keys/client/source.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

struct pc_key {
    atomic_uint used_in; /* the copy of the vault that may have the key in its cache, or 0 */
    /* A call reads `sealed` only if this names the open vault, and it changes only if not. */
    atomic_uint vault_number;
    void *sealed;
    size_t sealed_size;
    const char *why_not_again;         /* or NULL if its file can be read again */
    struct pc_service_address service; /* its path is empty unless the key is the service's */
    struct pc_key_record *record;
    LIST_ENTRY(pc_key) in_list;
    struct pc_key_description description;
    char path[]; /* followed by the bytes that `description` points to */
};

/* Guards the list, and the reading again of any key. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, pc_key) keys = LIST_HEAD_INITIALIZER(keys);

/* The sealed key would go on working for whoever found it. */
static void wipe_sealed(struct pc_key *key)
{
    if (key->sealed != NULL)
        explicit_bzero(key->sealed, key->sealed_size);
    free(key->sealed);
}

static bool take_sealed(struct pc_key *key, const struct pc_loaded_key *loaded)
{
    void *sealed = malloc(loaded->sealed_size);

    if (sealed == NULL)
        return false;
    wipe_sealed(key);
    key->sealed = memcpy(sealed, loaded->sealed, loaded->sealed_size);
    key->sealed_size = loaded->sealed_size;
    key->vault_number = loaded->vault_number;
    return true;
}

static struct pc_key *create(const char *path, const struct pc_service_link *link,
                             const struct pc_loaded_key *loaded)
{
    const struct pc_key_report *report = &loaded->report;
    size_t path_size = strlen(path) + 1;
    struct pc_key *key =
        calloc(1, sizeof *key + path_size + report->public_size + report->exponent_size);

    if (key == NULL)
        return NULL;
    char *public_value = mempcpy(key->path, path, path_size);
    char *exponent = mempcpy(public_value, report->public_value, report->public_size);
    memcpy(exponent, report->exponent, report->exponent_size);
    if (loaded->is_encrypted)
        key->why_not_again = "is encrypted, and no passphrase is kept";
    if (link != NULL)
        key->service = link->address;
    key->description = (struct pc_key_description){
        .type = report->type,
        .came_with_certificate = report->has_certificate != 0,
        .public_value = {public_value, report->public_size},
        .exponent = {exponent, report->exponent_size},
        .settings = report->settings,
    };
    key->record = pc_record_create(&key->description, path, link);
    if (key->record != NULL && take_sealed(key, loaded))
        return key;
    pc_record_free(key->record);
    free(key);
    return NULL;
}

/* Ends a load that began with a hold, and whose result so far is `err`. */
static int finish_load(int err, const char *path, const struct pc_service_link *link,
                       struct pc_loaded_key *loaded, struct pc_key **key,
                       struct pc_failure *failure)
{
    *key = err == 0 ? create(path, link, loaded) : NULL;
    pc_loaded_key_free(loaded);
    if (*key != NULL)
        return 0;
    pc_keys_release();
    return err != 0 ? err : pc_failed(failure, PC_KEY_NO_MEMORY);
}

static void remember(struct pc_key *key)
{
    pthread_mutex_lock(&mutex);
    LIST_INSERT_HEAD(&keys, key, in_list);
    pthread_mutex_unlock(&mutex);
}

int pc_key_load(const char *path, pc_ask_passphrase *ask, void *ask_argument, struct pc_key **key,
                struct pc_failure *failure)
{
    struct pc_loaded_key *loaded;

    pc_keys_hold();
    int err = pc_key_file_load(path, ask, ask_argument, &loaded, failure);
    err = finish_load(err, path, NULL, loaded, key, failure);
    if (*key != NULL)
        remember(*key);
    return err;
}

int pc_key_load_link(const struct pc_link *link, pc_ask_passphrase *ask, void *ask_argument,
                     struct pc_key **key, struct pc_failure *failure)
{
    struct pc_loaded_key *loaded;

    if (!link->is_service)
        return pc_key_load(link->path, ask, ask_argument, key, failure);
    pc_service_sockets_hold();
    pc_keys_hold();
    int err = pc_service_load(&link->service, ask, ask_argument, &loaded, failure);
    err = finish_load(err, link->path, &link->service, loaded, key, failure);
    if (err != 0)
        pc_service_sockets_release();
    return err;
}

int pc_key_load_variable(const char *name, pc_ask_passphrase *ask, void *ask_argument,
                         struct pc_key **key, struct pc_failure *failure)
{
    struct pc_loaded_key *loaded = NULL;

    pc_keys_hold();
    int fd = pc_variable_open(name, failure);
    int err = fd < 0 ? fd : pc_key_file_load_open(fd, name, ask, ask_argument, &loaded, failure);
    err = finish_load(err, name, NULL, loaded, key, failure);
    if (fd >= 0)
        close(fd);
    if (*key != NULL) {
        pc_variable_wipe(name);
        (*key)->why_not_again = "was wiped from the environment";
        remember(*key);
    }
    return err;
}

struct load_arguments {
    pc_ask_passphrase *ask;
    void *ask_argument;
    struct pc_key **key;
};

static int load_from_source(const struct pc_link *link, void *arguments, struct pc_failure *failure)
{
    const struct load_arguments *load = arguments;

    return pc_key_load_link(link, load->ask, load->ask_argument, load->key, failure);
}

int pc_key_load_any(const char *path, pc_ask_passphrase *ask, void *ask_argument,
                    struct pc_key **key, struct pc_failure *failure)
{
    *key = NULL;
    return pc_source_load(path, load_from_source, &(struct load_arguments){ask, ask_argument, key},
                          failure);
}

static bool is_served(const struct pc_key *key)
{
    return key->service.path[0] != '\0';
}

const struct pc_key_description *pc_key_describe(const struct pc_key *key)
{
    return &key->description;
}

struct call {
    const struct pc_key *key;
    struct pc_sealed_job work; /* which has no job, to take the key out of the vault's cache */
};

static int call_stub(struct privcall_vault *vault, int64_t *result, void *arguments)
{
    struct call *call = arguments;
    const struct pc_key *key = call->key;

    if (key->vault_number != pc_connection_vault_number()) {
        *result = PC_KEY_LOST;
        return 0;
    }
    if (call->work.job == NULL)
        return key_vault_forget(vault, result, key->sealed, key->sealed_size);
    call->work.sealed = (struct pc_span){key->sealed, key->sealed_size};
    return pc_sealed_key_call(vault, result, &call->work);
}

static int try_call(struct call *call, struct pc_failure *failure)
{
    int64_t reason;
    int err = pc_connection_call(call_stub, call, &reason, failure);

    return err != 0 || reason == PC_KEY_OK ? err : pc_failed(failure, reason);
}

static void forget(struct pc_key *key)
{
    struct pc_failure ignored; /* a vault that fails has lost its cache anyway */

    pthread_mutex_lock(&mutex);
    LIST_REMOVE(key, in_list);
    pthread_mutex_unlock(&mutex);
    if (key->used_in == pc_connection_copy_number())
        (void)try_call(&(struct call){.key = key}, &ignored);
}

void pc_key_free(struct pc_key *key)
{
    if (key == NULL)
        return;
    if (is_served(key))
        pc_service_sockets_release();
    else
        forget(key);
    pc_keys_release();
    pc_record_free(key->record);
    wipe_sealed(key);
    free(key);
}

static bool has_bytes(struct pc_span span, const void *bytes, size_t size)
{
    return span.size == size && memcmp(span.data, bytes, size) == 0;
}

/* The file may have been converted meanwhile, so how it encodes the key does not count. */
static bool is_same_key(const struct pc_key_description *old, const struct pc_key_report *found)
{
    return old->type == found->type &&
           strcmp(old->settings.words[PC_WORD_CURVE], found->settings.words[PC_WORD_CURVE]) == 0 &&
           has_bytes(old->public_value, found->public_value, found->public_size) &&
           has_bytes(old->exponent, found->exponent, found->exponent_size);
}

/* The caller holds the mutex. */
static int read_again(struct pc_key *key, struct pc_failure *failure)
{
    struct pc_loaded_key *loaded;
    struct pc_failure cause;
    int err = 0;

    if (key->why_not_again != NULL)
        return pc_failed_with(failure, PC_KEY_LOST, "%s %s", key->path, key->why_not_again);
    if (pc_key_file_load(key->path, NULL, NULL, &loaded, &cause) != 0) {
        err = pc_failed_with(failure, PC_KEY_LOST, "%s: %s", pc_reason_texts[cause.reason],
                             cause.detail);
    } else if (loaded->vault_number != key->vault_number) {
        if (!is_same_key(&key->description, &loaded->report))
            err = pc_failed_with(failure, PC_KEY_LOST, "%s now holds another key", key->path);
        else if (!take_sealed(key, loaded))
            err = pc_failed(failure, PC_KEY_NO_MEMORY);
    }
    pc_loaded_key_free(loaded);
    return err;
}

static int use(struct pc_key *key, enum pc_key_action action, const struct pc_key_job *job,
               struct pc_failure *failure)
{
    /* A caller that does not know its room says SIZE_MAX, which is more than a call may ask for. */
    size_t room = MIN(*job->size, PC_RESULT_MAX);
    struct call call = {key, {.action = action, .job = job, .room = room}};
    unsigned vault_number = key->vault_number;

    if (is_served(key))
        return pc_service_use(&key->service, (struct pc_span){key->sealed, key->sealed_size},
                              action, job, room, failure);
    if (key->used_in != pc_connection_copy_number())
        key->used_in = pc_connection_copy_number();
    int err = try_call(&call, failure);
    if (err == 0 || failure->reason != PC_KEY_LOST)
        return err;
    pthread_mutex_lock(&mutex);
    /* Another thread may have read it again already. */
    err = key->vault_number != vault_number ? 0 : read_again(key, failure);
    pthread_mutex_unlock(&mutex);
    return err != 0 ? err : try_call(&call, failure);
}

int pc_key_use(struct pc_key *key, enum pc_key_action action, const struct pc_key_job *job,
               struct pc_failure *failure)
{
    int err = use(key, action, job, failure);

    pc_record_use(key->record, err != 0 ? failure : NULL);
    return err;
}

static bool read_lost_keys_again(bool is_vault_lost)
{
    struct pc_failure ignored; /* the child's first use of the key gives the cause */
    bool has_all = true;

    for (struct pc_key *key = LIST_FIRST(&keys); key != NULL; key = LIST_NEXT(key, in_list))
        if (key->why_not_again == NULL &&
            (is_vault_lost || key->vault_number != pc_connection_vault_number()))
            has_all &= read_again(key, &ignored) == 0;
    return has_all;
}

/* A server's master can read the key files, and the worker that it forks may not. */
static void before_fork(void)
{
    static unsigned vault_with_all_keys;
    int saved_errno = errno;

    pthread_mutex_lock(&mutex);
    bool is_lost = !LIST_EMPTY(&keys) && pc_connection_is_lost();
    if ((is_lost || vault_with_all_keys != pc_connection_vault_number()) &&
        read_lost_keys_again(is_lost))
        vault_with_all_keys = pc_connection_vault_number();
    errno = saved_errno;
}

static void after_fork(void)
{
    pthread_mutex_unlock(&mutex);
}

/* These come after the connection's, so a fork takes this mutex first, as read_again() does. */
__attribute__((constructor(PC_CONNECTION_PRIORITY + 1))) static void install_fork_handlers(void)
{
    (void)pthread_atfork(before_fork, after_fork, after_fork);
}
