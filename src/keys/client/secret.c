/*
 * Keeps a secret's sealed keys up with its file. Each use looks at the file, so no process can be
 * handed a message under a key that it has yet to learn of. For a service link the service does
 * that, with this same code.
 */
#include "keys/client/secret.h"

#include "base/deadline.h"
#include "base/write_signals.h"
#include "keys/client/connection.h"
#include "keys/client/environment.h"
#include "keys/client/key_file.h"
#include "keys/client/sealed_secret.h"
#include "keys/client/service.h"
#include "keys/client/service_socket.h"
#include "keys/client/source.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/stat.h>

/* A file's times are no finer than a tick of the kernel's, and on some file systems 2 seconds. */
#define TICK_NS        (20LL * PC_NS_PER_MS)
#define COARSE_TICK_NS (2LL * PC_NS_PER_S)
#define RETRY_NS       (1ULL * PC_NS_PER_S)
#define NEVER          UINT64_MAX

enum origin {
    FROM_FILE,
    FROM_VARIABLE,
    FROM_SERVICE,
};

/* Tells one version of a file from another. It is all zeros if the file is out of reach. */
struct file_version {
    uint64_t device;
    uint64_t inode;
    int64_t size;
    int64_t changed_ns;
};

struct privcall_secret {
    enum privcall_secret_kind kind;
    enum origin origin;
    pc_secret_opener *open_file;
    struct pc_service_address service;
    LIST_ENTRY(privcall_secret) in_list;
    pthread_mutex_t mutex; /* guards the four below */
    struct pc_sealed_secret *sealed;
    struct file_version last_read;
    uint64_t read_again_ns; /* even if the file looks the same */
    bool has_warned;
    char name[];
};

static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, privcall_secret) secrets = LIST_HEAD_INITIALIZER(secrets);

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)time.tv_sec * (int64_t)PC_NS_PER_S + time.tv_nsec;
}

static struct file_version version_of(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return (struct file_version){0};
    return (struct file_version){status.st_dev, status.st_ino, status.st_size,
                                 nanoseconds(status.st_ctim)};
}

/* Until its tick is over, a file can change again and yet look the same. */
static bool is_settled(const struct file_version *version)
{
    struct timespec now;

    (void)clock_gettime(CLOCK_REALTIME, &now);
    return llabs(nanoseconds(now) - version->changed_ns) >
           (version->changed_ns % (int64_t)PC_NS_PER_S == 0 ? COARSE_TICK_NS : TICK_NS);
}

static void warn_of_old_keys(const struct pc_failure *failure)
{
    char *line;

    if (asprintf(&line, "privcall: a secret keeps its old keys: %s: %s\n",
                 pc_reason_texts[failure->reason], failure->detail) < 0)
        return;
    pc_write_to_standard_error(line);
    free(line);
}

/* The version is from before the file is opened, so that no later change can be missed. */
static int read_file(struct privcall_secret *secret, const struct file_version *version,
                     struct pc_failure *failure)
{
    struct pc_sealed_secret *sealed = NULL;
    bool was_settled = is_settled(version);
    int fd = secret->open_file != NULL ? secret->open_file(secret->name, failure)
                                       : pc_key_file_open(secret->name, secret->name, failure);
    int err = fd < 0 ? fd : pc_sealed_secret_read(fd, secret->name, secret->kind, &sealed, failure);

    if (fd >= 0)
        close(fd);
    /* A write that was cut short may have left a key that anyone can guess. */
    if (sealed != NULL && sealed->is_unclear && secret->sealed != NULL &&
        !secret->sealed->is_unclear)
        err = pc_failed_with(failure, PC_KEY_SECRET_UNCLEAR, "%s", secret->name);
    pc_sealed_secret_release(err == 0 ? secret->sealed : sealed);
    if (err == 0)
        secret->sealed = sealed;
    secret->last_read = *version;
    secret->read_again_ns = !was_settled ? 0 : err == 0 ? NEVER : pc_now_ns() + RETRY_NS;
    return err;
}

/* A slip in the file must not stop a running server. The caller holds the secret's mutex. */
static void keep_up(struct privcall_secret *secret, const struct file_version *version)
{
    struct pc_failure failure;

    if (memcmp(version, &secret->last_read, sizeof *version) != 0)
        secret->has_warned = false;
    else if (secret->read_again_ns == NEVER || pc_now_ns() < secret->read_again_ns)
        return;
    /* A file that has not settled may be half written. */
    if (read_file(secret, version, &failure) != 0 && secret->read_again_ns != 0 &&
        !secret->has_warned) {
        secret->has_warned = true;
        warn_of_old_keys(&failure);
    }
}

/* The secret comes with a hold. */
static struct privcall_secret *create(const char *name, enum origin origin,
                                      enum privcall_secret_kind kind)
{
    struct privcall_secret *secret = calloc(1, sizeof *secret + strlen(name) + 1);

    if (secret == NULL)
        return NULL;
    secret->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    secret->kind = kind;
    secret->origin = origin;
    memcpy(secret->name, name, strlen(name) + 1);
    pc_keys_hold();
    if (origin == FROM_SERVICE)
        pc_service_sockets_hold();
    return secret;
}

static void destroy(struct privcall_secret *secret)
{
    if (secret->origin == FROM_SERVICE)
        pc_service_sockets_release();
    pc_keys_release();
    pc_sealed_secret_release(secret->sealed);
    free(secret);
}

static int finish_load(int err, struct privcall_secret **secret)
{
    if (err != 0) {
        destroy(*secret);
        *secret = NULL;
        return err;
    }
    pthread_mutex_lock(&list_mutex);
    LIST_INSERT_HEAD(&secrets, *secret, in_list);
    pthread_mutex_unlock(&list_mutex);
    return 0;
}

int pc_secret_load(const char *path, pc_secret_opener *open_file, enum privcall_secret_kind kind,
                   struct privcall_secret **secret, struct pc_failure *failure)
{
    const struct file_version version = version_of(path);

    if ((*secret = create(path, FROM_FILE, kind)) == NULL)
        return pc_failed(failure, PC_KEY_NO_MEMORY);
    (*secret)->open_file = open_file;
    return finish_load(read_file(*secret, &version, failure), secret);
}

int pc_secret_load_variable(const char *name, enum privcall_secret_kind kind,
                            struct privcall_secret **secret, struct pc_failure *failure)
{
    if ((*secret = create(name, FROM_VARIABLE, kind)) == NULL)
        return pc_failed(failure, PC_KEY_NO_MEMORY);
    int fd = pc_variable_open(name, failure);
    int err = fd < 0 ? fd : pc_sealed_secret_read(fd, name, kind, &(*secret)->sealed, failure);
    if (fd >= 0)
        close(fd);
    if (err == 0)
        pc_variable_wipe(name);
    return finish_load(err, secret);
}

struct load_arguments {
    enum privcall_secret_kind kind;
    struct privcall_secret **secret;
};

static int load_from_source(const struct pc_link *link, void *arguments, struct pc_failure *failure)
{
    const struct load_arguments *load = arguments;
    struct pc_loaded_key *loaded;

    if (!link->is_service)
        return pc_secret_load(link->path, NULL, load->kind, load->secret, failure);
    struct privcall_secret *secret = create(link->path, FROM_SERVICE, load->kind);
    if (secret == NULL)
        return pc_failed(failure, PC_KEY_NO_MEMORY);
    secret->service = link->service.address;
    int err = pc_service_load_secret(&link->service, load->kind, &loaded, failure);
    if (err == 0 &&
        (secret->sealed = pc_sealed_secret_create(loaded->sealed, loaded->sealed_size)) == NULL)
        err = pc_failed(failure, PC_KEY_NO_MEMORY);
    pc_loaded_key_free(loaded);
    *load->secret = secret;
    return finish_load(err, load->secret);
}

int pc_secret_load_any(const char *path, enum privcall_secret_kind kind,
                       struct privcall_secret **secret, struct pc_failure *failure)
{
    *secret = NULL;
    return pc_source_load(path, load_from_source, &(struct load_arguments){kind, secret}, failure);
}

void pc_secret_free(struct privcall_secret *secret)
{
    if (secret == NULL)
        return;
    pthread_mutex_lock(&list_mutex);
    LIST_REMOVE(secret, in_list);
    pthread_mutex_unlock(&list_mutex);
    destroy(secret);
}

enum privcall_secret_kind pc_secret_kind(const struct privcall_secret *secret)
{
    return secret->kind;
}

bool pc_secret_is_unclear(const struct privcall_secret *secret)
{
    return secret->sealed->is_unclear;
}

/* If the vault that sealed the keys is gone, only the file can bring them back. */
static int use_file(struct privcall_secret *secret, bool is_lost, enum pc_key_action action,
                    const struct pc_key_job *job, size_t room, struct pc_failure *failure)
{
    const struct file_version version = version_of(secret->name);
    struct pc_failure cause;
    int err = 0;

    pthread_mutex_lock(&secret->mutex);
    if (!is_lost)
        keep_up(secret, &version);
    else if (read_file(secret, &version, &cause) != 0)
        err = pc_failed_with(failure, PC_KEY_LOST, "%s: %s", pc_reason_texts[cause.reason],
                             cause.detail);
    struct pc_sealed_secret *sealed = secret->sealed;
    sealed->references++;
    pthread_mutex_unlock(&secret->mutex);
    if (err == 0)
        err = pc_sealed_secret_use(sealed, action, job, room, failure);
    pc_sealed_secret_release(sealed);
    return err;
}

static size_t input_limit(enum privcall_secret_kind kind, enum pc_key_action action)
{
    if (action != PC_DECRYPT)
        return PRIVCALL_MESSAGE_MAX;
    return kind == PRIVCALL_FERNET ? PC_SECRET_RESULT_MAX
                                   : PRIVCALL_MESSAGE_MAX + PRIVCALL_AES_GCM_OVERHEAD;
}

int pc_secret_use(struct privcall_secret *secret, enum pc_key_action action,
                  const struct pc_key_job *job, struct pc_failure *failure)
{
    static const struct pc_scheme no_scheme;
    const size_t room = MIN(*job->size, PC_SECRET_RESULT_MAX);
    struct pc_key_job whole = *job;

    if (job->input.size > input_limit(secret->kind, action) ||
        job->label.size > PRIVCALL_MESSAGE_MAX)
        return pc_failed(failure, PC_KEY_MESSAGE_TOO_BIG);
    if (whole.scheme == NULL)
        whole.scheme = &no_scheme;
    if (secret->origin == FROM_SERVICE)
        return pc_service_use(&secret->service,
                              (struct pc_span){secret->sealed->bytes, secret->sealed->size}, action,
                              &whole, room, failure);
    if (secret->origin == FROM_VARIABLE)
        return pc_sealed_secret_use(secret->sealed, action, &whole, room, failure);
    int err = use_file(secret, false, action, &whole, room, failure);
    if (err != 0 && failure->reason == PC_KEY_LOST)
        err = use_file(secret, true, action, &whole, room, failure);
    return err;
}

/* A server's master can read the files, and the worker that it forks may not. */
static void prepare_for_worker(struct privcall_secret *secret)
{
    const struct file_version version = version_of(secret->name);

    if (secret->sealed->vault_number != pc_connection_vault_number() || pc_connection_is_lost())
        secret->read_again_ns = 0;
    keep_up(secret, &version);
}

static void before_fork(void)
{
    int saved_errno = errno;

    pthread_mutex_lock(&list_mutex);
    for (struct privcall_secret *each = LIST_FIRST(&secrets); each != NULL;
         each = LIST_NEXT(each, in_list)) {
        pthread_mutex_lock(&each->mutex);
        if (each->origin == FROM_FILE)
            prepare_for_worker(each);
    }
    errno = saved_errno;
}

static void after_fork(void)
{
    for (struct privcall_secret *each = LIST_FIRST(&secrets); each != NULL;
         each = LIST_NEXT(each, in_list))
        pthread_mutex_unlock(&each->mutex);
    pthread_mutex_unlock(&list_mutex);
}

/* These come after the connection's, so a fork takes our mutexes first, as keep_up() does. */
__attribute__((constructor(PC_CONNECTION_PRIORITY + 2))) static void install_fork_handlers(void)
{
    (void)pthread_atfork(before_fork, after_fork, after_fork);
}
