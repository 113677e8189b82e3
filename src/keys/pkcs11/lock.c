/* The module's lock, and what a fork does to it. */
#include "keys/pkcs11/lock.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t keys_in_use = PTHREAD_RWLOCK_INITIALIZER;
static enum pc_module_state state;
static int cancel_state; /* that the lock's holder came with */

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

/* Other threads may have been using a key, and they do not exist in the child. */
static void unlock_in_child(void)
{
    keys_in_use = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
    if (state == PC_MODULE_ON)
        state = PC_MODULE_INHERITED;
    unlock();
}

/*
 * A fork must take this mutex before the client's, as loading a key does. It runs the newest
 * handlers first, so these wait until every constructor has installed its own.
 */
static void install_fork_handlers(void)
{
    (void)pthread_atfork(lock, unlock, unlock_in_child);
}

/* A thread that was cancelled while it read a file would keep the lock for good. */
enum pc_module_state *pc_module_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int own_state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &own_state);
    (void)pthread_once(&once, install_fork_handlers);
    lock();
    cancel_state = own_state;
    return &state;
}

CK_RV pc_module_enter(void)
{
    if (*pc_module_lock() == PC_MODULE_OFF)
        return pc_module_leave(CKR_CRYPTOKI_NOT_INITIALIZED);
    return CKR_OK;
}

CK_RV pc_module_leave(CK_RV result)
{
    int own_state = cancel_state;

    unlock();
    pthread_setcancelstate(own_state, NULL);
    return result;
}

int pc_module_begin_key_use(void)
{
    int own_state = cancel_state;

    pthread_rwlock_rdlock(&keys_in_use);
    unlock();
    return own_state;
}

void pc_module_end_key_use(int own_state)
{
    pthread_rwlock_unlock(&keys_in_use);
    lock();
    cancel_state = own_state;
}

void pc_module_wait_for_keys(void)
{
    pthread_rwlock_wrlock(&keys_in_use);
    pthread_rwlock_unlock(&keys_in_use);
}
