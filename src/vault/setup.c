#include "vault/setup.h"

#include <pthread.h>

atomic_bool pc_locked;
static atomic_bool refuses_setup; /* from the moment the lock is asked for */

/* Writers go first, so that a stream of ordinary calls cannot starve a set-up routine. */
static pthread_rwlock_t phase = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

void pc_setup_lock(void)
{
    atomic_store(&refuses_setup, true);
    /* A read lock waits for a running set-up routine, and not for ordinary ones. */
    pthread_rwlock_rdlock(&phase);
    atomic_store(&pc_locked, true);
    pthread_rwlock_unlock(&phase);
}

struct pc_outcome pc_setup_run(const struct privcall_routine *routine,
                               const union privcall_argument *arguments)
{
    struct pc_outcome outcome = {PC_LOCKED, 0};

    if (routine->is_setup && atomic_load(&refuses_setup))
        return outcome;
    if (routine->is_setup)
        pthread_rwlock_wrlock(&phase);
    else
        pthread_rwlock_rdlock(&phase);
    /* The lock may have come while this call waited for its turn. */
    if (!routine->is_setup || !atomic_load(&refuses_setup))
        outcome = pc_run_thunk(routine, arguments);
    pthread_rwlock_unlock(&phase);
    return outcome;
}
