/* The helper's first thread: it sandboxes the process, and then runs the program's commands. */
#include "backends/process/vault/connection.h"
#include "backends/process/vault/crash.h"
#include "backends/process/vault/fd_socket.h"
#include "backends/process/vault/filter.h"
#include "backends/process/vault/memory.h"
#include "backends/process/vault/pool.h"
#include "backends/process/vault/sandbox.h"
#include "backends/process/vault/workers.h"
#include "base/futex.h"
#include "vault/failure.h"
#include "vault/half.h"
#include "vault/support.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

/* If a call runs for longer than this, a request for a copy is left to another member of the pool.
 */
#define HOLD_TIMEOUT_MS 50

static int helper_fds[PC_HELPER_FD_COUNT];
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

    /* A program that no longer listens has released the liveness lock too. */
    if (write(helper_fds[PC_HELPER_FD_REPORT], &report, sizeof report) != sizeof report)
        _exit(1);
    close(helper_fds[PC_HELPER_FD_REPORT]);
}

static void require(enum pc_start_step step, int error)
{
    if (error == 0)
        return;
    send_report(step, error, step == PC_START_MLOCK ? pc_memory_lock_limit() : 0);
    _exit(1);
}

/* The filter traps this call, which changes nothing. */
static void try_sigreturn(volatile struct pc_frame *control)
{
    control->result = PC_TRYING_SIGRETURN;
    sigprocmask(SIG_BLOCK, &(sigset_t){0}, NULL);
    control->result = 0;
}

static void connect_to_program(void)
{
    require(PC_START_CHANNEL, pc_connection_map_channel(helper_fds[PC_HELPER_FD_CHANNEL]));
    try_sigreturn(&pc_channel->slots[PC_CONTROL].frame);
    require(PC_START_CHANNEL, pc_connection_open_socket(helper_fds[PC_HELPER_FD_SOCKET]));
    require(PC_START_LIVENESS_LOCK,
            pc_connection_open_liveness_lock(helper_fds[PC_HELPER_FD_LIVENESS_LOCK]));
    /*
     * In a pool the control thread polls the lock, and no other need wait for it. But a fork
     * handler of the user's could block the control thread for ever.
     */
    if (!pc_pool_exists() || has_fork_handlers)
        require(PC_START_LIVENESS_LOCK, pc_connection_watch_liveness_lock());
}

static void announce_ready(void)
{
    int err = pc_channel->is_standby != 0 ? 0 : pc_workers_start(0);

    require(err == ENOMEM && !may_swap ? PC_START_MLOCK : PC_START_THREAD, err);
    pc_connection_register_reply_futex(PC_CONTROL);
    send_report(PC_START_READY, 0, (uint64_t)syscall(SYS_getpid));
}

/* The first fork handler, so that the user's own run in a copy whose memory is locked, and which
 * ends with its program. */
static void begin_copy(void)
{
    require(PC_START_MLOCK, pc_memory_lock(may_swap));
    pc_renew_process_id();
    pc_workers_forget();
    pc_fd_socket_forget();
    pc_pool_schedule_poll_soon();
    connect_to_program();
    require(PC_START_MLOCK, pc_memory_lock_future());
}

static void start(void)
{
    pc_crash_install_handlers();
    helper_fds[PC_HELPER_FD_REPORT] = PC_HELPER_FD_REPORT;
    require(PC_START_PRIVILEGES, pc_sandbox_drop_privileges());
    for (int i = 0; i < PC_HELPER_FD_REPORT; i++) {
        helper_fds[i] = fcntl(i, F_DUPFD, PC_FD_FIRST_FREE);
        require(PC_START_CHANNEL, helper_fds[i] < 0 ? errno : 0);
    }
    require(PC_START_CHANNEL, pc_memory_prepare());
    require(PC_START_FILTER, pc_sandbox_install_filter());
    connect_to_program();
    /* Copies keep this value, since by the time of a fork the program may be an intruder's. */
    may_swap = pc_channel->may_swap != 0;
    require(PC_START_MLOCK, pc_memory_lock(may_swap));
    require(PC_START_MLOCK, pc_memory_lock_future());
    require(PC_START_THREAD, __real_pthread_atfork(NULL, NULL, begin_copy));
    pc_failure_use_lane(&pc_channel->slots[PC_CONTROL].frame, NULL); /* for the constructors */
}

static void finish(void)
{
    if (is_closing)
        pc_memory_wipe_and_exit();
    atomic_store(&pc_channel->has_exited, 1);
}

/* While the workers are held. Gives a negative errno, 0 in the source, or 1 in the copy. */
static int fork_with_fds(void)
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

static void close_helper_fds(void)
{
    for (int i = 0; i < PC_HELPER_FD_COUNT; i++)
        close(helper_fds[i]);
}

/* Results as fork_with_fds(). */
static int make_copy(void)
{
    if (pc_fd_socket_take(PC_CONTROL, helper_fds, PC_HELPER_FD_COUNT) != 0)
        return -EPROTO;
    /* A copy of a routine in mid-step could repeat it, or skip its end. */
    int outcome = pc_workers_hold(0) ? fork_with_fds() : -EBUSY;
    if (outcome <= 0)
        close_helper_fds();
    return outcome;
}

static void serve_copy_request(void)
{
    if (!pc_workers_hold(HOLD_TIMEOUT_MS)) {
        pc_pool_schedule_poll_soon();
        return;
    }
    struct pc_ack *ack = pc_pool_take_request(helper_fds);
    if (ack == NULL) {
        pc_workers_release();
        return;
    }
    int outcome = fork_with_fds();
    if (outcome < 0)
        atomic_store(&ack->error, -outcome);
    if (outcome <= 0)
        close_helper_fds();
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
    if (pc_connection_is_watching() || !pc_pool_await_request(helper_fds))
        _exit(0);
    munmap(pc_channel, pc_channel_size(pc_connection_window_extra()));
    pc_fd_socket_forget();
    pc_pool_schedule_poll_soon();
    connect_to_program();
    announce_ready();
}

static void poll_pool(void)
{
    if (pc_connection_program_is_gone())
        leave_program();
    else if (pc_pool_has_request())
        serve_copy_request();
}

static int close_vault(void)
{
    if (!pc_workers_hold(0))
        return -EBUSY;
    (void)pc_connection_watch_liveness_lock(); /* an atexit handler may never return */
    pc_workers_stop();
    is_closing = true;
    exit(0);
}

static int run_command(const volatile struct pc_frame *frame)
{
    switch (frame->request) {
    case PC_COMMAND_START_LANE:
        return -pc_workers_start(frame->arguments[0]);
    case PC_COMMAND_COPY:
        return make_copy();
    case PC_COMMAND_CLOSE:
        return close_vault();
    case PC_COMMAND_CREATE_POOL:
        return -pc_pool_create();
    default:
        return -EPROTO;
    }
}

static void answer(struct pc_slot *control)
{
    int outcome = run_command(&control->frame);

    if (outcome > 0) /* now a copy, with a channel of its own */
        return;
    control->frame.result = outcome;
    pc_slot_reply(control, PC_SLOT_ASLEEP);
}

static void run(void)
{
    pc_failure_use_lane(NULL, NULL);
    announce_ready();
    for (;;) {
        struct pc_slot *control = &pc_channel->slots[PC_CONTROL];
        uint32_t state = atomic_load(&control->state);
        if (state == PC_SLOT_REQUEST) {
            answer(control);
        } else if (state != PC_SLOT_ASLEEP) {
            atomic_compare_exchange_strong(&control->state, &state, PC_SLOT_ASLEEP);
            pc_pool_schedule_poll_now();
        } else if (pc_pool_is_time_to_poll()) {
            poll_pool();
        } else {
            pc_futex_wait(&control->state, PC_SLOT_ASLEEP, pc_pool_next_poll_ns());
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
