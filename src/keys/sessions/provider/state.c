#include "keys/sessions/provider/state.h"

#include "keys/session_record.h"

#include <stdio.h>

/* Nothing in this program reads it, so the compiler must be told to keep it. */
__attribute__((used)) static struct pc_session_record record;

void pc_state_note_loaded(void)
{
    record.version = PC_SESSION_RECORD_VERSION;
    record.address = (uintptr_t)&record;
    /* The program runs on while it is read, and half a record must not be found. */
    atomic_thread_fence(memory_order_seq_cst);
    record.magic = PC_SESSION_RECORD_MAGIC;
}

void pc_state_note_started(const char *backend)
{
    (void)snprintf(record.backend, sizeof record.backend, "%s", backend);
    record.phase = PC_SESSIONS_IN_VAULT;
}

/* Only the first cause is kept, so that threads which fail together do not mix their texts. */
void pc_state_note_refusal(const char *cause)
{
    if (atomic_exchange(&record.phase, PC_SESSIONS_REFUSED) != PC_SESSIONS_REFUSED)
        (void)snprintf(record.cause, sizeof record.cause, "%s", cause);
}

void pc_state_note_exchange(void)
{
    record.exchanges++;
    record.phase = PC_SESSIONS_IN_VAULT;
}
