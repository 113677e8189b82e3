/* The helper's first thread: starts the vault, then obeys the control slot. */
#include "backends/process/vault/crash.h"
#include "backends/process/vault/family.h"
#include "backends/process/vault/filter.h"
#include "backends/process/vault/mailbox.h"
#include "backends/process/vault/memory.h"
#include "backends/process/vault/sandbox.h"
#include "backends/process/vault/ties.h"
#include "backends/process/vault/workers.h"
#include "base/futex.h"
#include "vault/half.h"
#include "vault/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

/* Past this, an order is left for another copy, and calls that were held up go on. */
#define ORDER_PATIENCE_MS 50

pid_t __real_fork(void);
__typeof__(pthread_atfork) __real_pthread_atfork;

static int ties[PC_TIE_COUNT];
static bool may_swap;
static bool is_closing;
static atomic_bool has_fork_handlers; /* the user's */

static void note_fork_handlers(void)
{
    has_fork_handlers = true;
}

static void send_report(enum pc_start_step step, int error, uint64_t detail)
{
    struct pc_report report = {.step = step, .error = error, .detail = detail};

    /* A program that no longer listens has let go of the lifeline too. */
    if (write(ties[PC_TIE_REPORT], &report, sizeof report) != sizeof report)
        _exit(1);
    close(ties[PC_TIE_REPORT]);
}

static void require(enum pc_start_step step, int error)
{
    if (error == 0)
        return;
    send_report(step, error, step == PC_START_LOCK ? pc_memory_lock_limit() : 0);
    _exit(1);
}

static void tie_to_program(void)
{
    require(PC_START_CHANNEL, pc_ties_map_channel(ties[PC_TIE_CHANNEL]));
    require(PC_START_CHANNEL, pc_ties_open_mailbox(ties[PC_TIE_MAILBOX]));
    require(PC_START_LIFELINE, pc_ties_open_lifeline(ties[PC_TIE_LIFELINE]));
    /* In a family this thread looks at the lifeline itself, unless a handler could hold it up. */
    if (!pc_family_exists() || has_fork_handlers)
        require(PC_START_LIFELINE, pc_ties_watch_lifeline());
}

static void announce_ready(void)
{
    int err = pc_channel->is_standby != 0 ? 0 : pc_workers_start(0);

    require(err == ENOMEM && !may_swap ? PC_START_LOCK : PC_START_THREAD, err);
    pc_ties_arm_bell(PC_CONTROL);
    send_report(PC_START_READY, 0, (uint64_t)syscall(SYS_getpid));
}

/* The first fork handler, so that the user's own run in a copy that is locked and ends with its
 * program. */
static void begin_copy(void)
{
    require(PC_START_LOCK, pc_memory_lock(may_swap));
    pc_identity_renew();
    pc_workers_forget();
    pc_mailbox_forget();
    pc_family_look_soon();
    tie_to_program();
    require(PC_START_LOCK, pc_memory_lock_future());
}

static void start(void)
{
    pc_crash_install_handlers();
    ties[PC_TIE_REPORT] = PC_TIE_REPORT;
    require(PC_START_PRIVILEGES, pc_sandbox_drop_privileges());
    for (int tie = 0; tie < PC_TIE_REPORT; tie++) {
        ties[tie] = fcntl(tie, F_DUPFD, PC_FD_FIRST_FREE);
        require(PC_START_CHANNEL, ties[tie] < 0 ? errno : 0);
    }
    require(PC_START_CHANNEL, pc_memory_prepare());
    require(PC_START_FILTER, pc_sandbox_install_filter());
    tie_to_program();
    /* Copies keep this value, since by the time of a fork the program may be an intruder's. */
    may_swap = pc_channel->may_swap != 0;
    require(PC_START_LOCK, pc_memory_lock(may_swap));
    require(PC_START_LOCK, pc_memory_lock_future());
    require(PC_START_THREAD, __real_pthread_atfork(NULL, NULL, begin_copy));
}

static void finish(void)
{
    if (is_closing)
        pc_memory_wipe_and_exit();
    atomic_store(&pc_channel->has_exited, 1);
}

/* While the workers are held. Gives a negative errno, 0 in the source, or 1 in the copy. */
static int fork_with_ties(void)
{
    pc_memory_count_copies(1);
    pid_t copy = __real_fork();
    if (copy == 0) {
        announce_ready();
        return 1;
    }
    int outcome = copy < 0 ? -errno : 0;
    if (copy < 0)
        pc_memory_count_copies(-1);
    pc_workers_release();
    return outcome;
}

static void close_ties(void)
{
    for (int tie = 0; tie < PC_TIE_COUNT; tie++)
        close(ties[tie]);
}

/* Results as fork_with_ties(). */
static int make_copy(void)
{
    if (pc_mailbox_take(PC_CONTROL, ties, PC_TIE_COUNT) != 0)
        return -EPROTO;
    /* A copy of a routine in mid-step could repeat it, or skip its end. */
    int outcome = pc_workers_hold(0) ? fork_with_ties() : -EBUSY;
    if (outcome <= 0)
        close_ties();
    return outcome;
}

static void meet_order(void)
{
    if (!pc_workers_hold(ORDER_PATIENCE_MS)) {
        pc_family_look_soon();
        return;
    }
    struct pc_receipt *receipt = pc_family_take_order(ties);
    if (receipt == NULL) {
        pc_workers_release();
        return;
    }
    int outcome = fork_with_ties();
    if (outcome < 0)
        atomic_store(&receipt->error, -outcome);
    if (outcome <= 0)
        close_ties();
}

/* Returns only if this copy has found another process to serve. */
static void leave_program(void)
{
    if (!pc_workers_hold(0))
        _exit(0);
    pc_workers_stop();
    /* No process can tell that it is the last to use a standby, so none closes it. */
    if (pc_channel->is_standby != 0)
        pc_memory_wipe_and_exit();
    if (pc_ties_is_watching() || !pc_family_await_order(ties))
        _exit(0);
    munmap(pc_channel, sizeof *pc_channel);
    pc_mailbox_forget();
    pc_family_look_soon();
    tie_to_program();
    announce_ready();
}

static void look_at_family(void)
{
    if (pc_ties_program_has_let_go())
        leave_program();
    else if (pc_family_has_order())
        meet_order();
}

static int close_vault(void)
{
    if (!pc_workers_hold(0))
        return -EBUSY;
    (void)pc_ties_watch_lifeline(); /* an atexit handler may never return */
    pc_workers_stop();
    is_closing = true;
    exit(0);
}

static int obey(const volatile struct pc_frame *frame)
{
    switch (frame->request) {
    case PC_COMMAND_START_LANE:
        return -pc_workers_start(frame->arguments[0]);
    case PC_COMMAND_COPY:
        return make_copy();
    case PC_COMMAND_CLOSE:
        return close_vault();
    case PC_COMMAND_FOUND_FAMILY:
        return -pc_family_found();
    default:
        return -EPROTO;
    }
}

static void answer(struct pc_slot *control)
{
    int outcome = obey(&control->frame);

    if (outcome > 0) /* now a copy, with a channel of its own */
        return;
    control->frame.result = outcome;
    pc_slot_reply(control, PC_SLOT_ASLEEP);
}

static void run(void)
{
    announce_ready();
    for (;;) {
        struct pc_slot *control = &pc_channel->slots[PC_CONTROL];
        uint32_t state = atomic_load(&control->state);
        if (state == PC_SLOT_REQUEST) {
            answer(control);
        } else if (state != PC_SLOT_ASLEEP) {
            atomic_compare_exchange_strong(&control->state, &state, PC_SLOT_ASLEEP);
            pc_family_look_at_once();
        } else if (pc_family_is_time_to_look()) {
            look_at_family();
        } else {
            pc_futex_wait(&control->state, PC_SLOT_ASLEEP, pc_family_next_look_ns());
        }
    }
}

const struct pc_half pc_process_half = {
    .start = start,
    .run = run,
    .take_files = pc_workers_take_files,
    .finish = finish,
    .note_fork_handlers = note_fork_handlers,
};
