/* The calls that link.rsp redirects here: they act the same on every back end. */
#include "vault/failure.h"
#include "vault/support.h"

#include <privcall/vault.h>

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <threads.h>

#define FIRST_ID 2 /* libraries take process 1 for init */

static PRIVCALL_SHARED _Atomic uint64_t copies_made;
static pid_t own_id = FIRST_ID;

void pc_renew_process_id(void)
{
    uint64_t id = FIRST_ID + 1 + atomic_fetch_add(&copies_made, 1);

    if (id > INT32_MAX) /* no id may come round again */
        abort();
    own_id = (pid_t)id;
}

/*
 * libcrypto reseeds when its process id changes. Real ids are reused, so a program that forks
 * until one comes round again could make two copies draw the same random bytes.
 */
pid_t __wrap_getpid(void)
{
    return own_id;
}

/* A vault's own processes and threads would outlive its wipe, and be torn by a copy. */
pid_t __wrap_fork(void)
{
    pc_failure_note_refusal("fork");
    errno = ENOSYS;
    return -1;
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *argument)
{
    (void)thread;
    (void)attributes;
    (void)start;
    (void)argument;
    pc_failure_note_refusal("pthread_create");
    return EAGAIN;
}

int __wrap_thrd_create(thrd_t *thread, thrd_start_t start, void *argument)
{
    (void)thread;
    (void)start;
    (void)argument;
    pc_failure_note_refusal("thrd_create");
    return thrd_error;
}

int __wrap_daemon(int keep_folder, int keep_files)
{
    (void)keep_folder;
    (void)keep_files;
    return __wrap_fork();
}

/* The thread is a lane's, and its caller would wait for ever. */
_Noreturn void __wrap_pthread_exit(void *value)
{
    (void)value;
    exit(EXIT_FAILURE);
}

_Noreturn void __wrap_thrd_exit(int value)
{
    exit(value);
}
