/*
 * The hand-off of the process back end: host/handoff.c against vault/workers.c and vault/connection.c.
 *
 * Each statement is one atomic access or one system call. Either process can be killed before any
 * of them. Spin looks for a state in which a living caller waits for ever, and for a reply that
 * belongs to another request. Memory is sequentially consistent here, as the code's locked
 * instructions make it wherever one side goes to sleep.
 *
 * -DWAKE_ONLY, -DCLEAR_THEN_WAKE and -DNO_LATE_WAKE are faulty variants, which Spin must catch. So
 * are -DNO_DEATH_WAKE and -DNO_LIVENESS_LOCK, which go wrong only when the helper or the program dies.
 */
#define CALLS 3

mtype = {ASLEEP, SPINNING, REQUEST, NOTIFIED, YIELDING};

mtype state = ASLEEP;
bool reply_futex_waiters, reply_futex_died; /* FUTEX_WAITERS and FUTEX_OWNER_DIED */
byte question, answer;
bool placement_spins;

bool caller_sleeps, worker_sleeps; /* queued in the kernel */
bool program_gone, helper_gone;
bool program_closed; /* it was not killed */

inline sleep_for_reply()
{
    do
    :: state != REQUEST -> break
    :: else ->
        atomic { reply_futex_waiters = true; saw_death = reply_futex_died };
        if
        :: state != REQUEST -> break
        :: else
        fi;
        if
        :: saw_death -> goto finished
        :: else
        fi;
        atomic { caller_sleeps = reply_futex_waiters && !reply_futex_died };
        !caller_sleeps
    od;
    reply_futex_waiters = false
}

inline exchange()
{
    question = call;
    atomic { old = state; state = REQUEST };
    if
    :: old != SPINNING && old != YIELDING -> worker_sleeps = false
    :: else
    fi;
    sleep_for_reply()
}

/* A plain store, which can overwrite the ASLEEP of a worker that has just given up spinning. */
inline short_way()
{
    question = call;
    state = REQUEST;
    if
    :: state != REQUEST
    :: else ->
#ifndef NO_LATE_WAKE
        worker_sleeps = false;
#endif
        sleep_for_reply()
    fi
}

active proctype caller()
{
    byte call;
    mtype old;
    bool saw_death;

    {
        do
        :: call == CALLS -> break
        :: call < CALLS ->
            call++;
            if
            :: state == SPINNING && !reply_futex_died -> short_way()
            :: true -> exchange()
            fi;
            assert(answer == call)
        :: state == ASLEEP ->
            placement_spins = !placement_spins;
            state = NOTIFIED;
            worker_sleeps = false
        od
    } unless { program_gone };
finished:
    atomic { program_closed = !program_gone; program_gone = true }
}

/* The program may ask for a yield at any call. */
inline choose_how_to_wait()
{
    if
    :: spins -> between_calls = SPINNING
    :: !spins -> between_calls = YIELDING
    :: !spins -> between_calls = ASLEEP
    fi
}

active proctype worker()
{
    mtype seen;
    bool spins;
    mtype between_calls;
    mtype stored = ASLEEP;

    do
    ::  if
        :: stored != ASLEEP ->
            if
            :: state == REQUEST -> goto serve
            :: true -> atomic { state = (state == stored -> ASLEEP : state) }
            fi
        :: else
        fi;
        atomic { worker_sleeps = state == ASLEEP };
        !worker_sleeps;
        seen = state;
        if
        :: seen == ASLEEP -> stored = ASLEEP
        :: else ->
            spins = placement_spins;
            if
            :: seen == REQUEST ->
serve:          answer = question;
                choose_how_to_wait();
                state = between_calls;
                if
#if defined(WAKE_ONLY)
                :: reply_futex_waiters -> caller_sleeps = false
#elif defined(CLEAR_THEN_WAKE)
                :: reply_futex_waiters -> reply_futex_waiters = false; caller_sleeps = false
#else
                :: reply_futex_waiters -> atomic { reply_futex_waiters = false; caller_sleeps = false }
#endif
                :: else
                fi
            :: else ->
                choose_how_to_wait();
                atomic { state = (state == seen -> between_calls : state) }
            fi;
            stored = between_calls
        fi
    od unless { helper_gone }
}

/* The liveness lock's watcher, and the kernel's walk of the robust list. */
active proctype helpers_end()
{
    bool had_waiters;

    if
#ifdef NO_LIVENESS_LOCK
    :: true -> program_closed
#else
    :: true -> program_gone /* blocks until then, so that a caller stuck beside it shows */
#endif
    :: true -> skip /* killed */
    fi;
    helper_gone = true;
    atomic { had_waiters = reply_futex_waiters; reply_futex_died = true };
    if
#ifndef NO_DEATH_WAKE
    :: had_waiters -> caller_sleeps = false
#endif
    :: else
    fi
}

active proctype programs_end()
{
    if
    :: program_gone = true
    :: skip
    fi
}
