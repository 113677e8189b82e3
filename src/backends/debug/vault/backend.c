/*
 * The debug back end: the dispatcher runs on the caller's own thread, with no boundary at all.
 * Each open loads this file anew, so it serves one vault.
 */
#include "abi/image.h"
#include "backends/debug/entry.h"
#include "backends/debug/pie_tls.h"
#include "backends/debug/vault/handlers.h"
#include "vault/dispatch.h"
#include "vault/failure.h"
#include "vault/random_device.h"
#include "vault/support.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WINDOWS_SIZE ((size_t)PC_MAX_LANES * PC_WINDOW_SIZE)

struct lane {
    struct pc_call call; /* first, for pc_backend_take_files() */
    struct pc_frame frame;
    int fds[PRIVCALL_MAX_ARGUMENTS];
    size_t fd_count;
};

/* A crash ends the program, where a debugger can see it, so the standby is only a name. */
static struct pc_instance {
    char unused;
} active, standby;

static struct lane lanes[PC_MAX_LANES];
static unsigned char *windows;
static pc_debug_fail *fail;

/* Registered destructors, such as those of C++ globals, belong to this handle. */
extern void *__dso_handle;
void __cxa_finalize(void *handle);

static void enter_vault(void)
{
    if (pc_pie_tls_load != NULL)
        pc_pie_tls_load();
}

static void leave_vault(void)
{
    if (pc_pie_tls_save != NULL)
        pc_pie_tls_save();
}

static void run_handlers(enum pc_moment moment)
{
    enter_vault();
    pc_run_handlers(moment);
    if (moment == PC_AT_CLOSE)
        __cxa_finalize(__dso_handle);
    leave_vault();
}

static int probe(void)
{
    return 0;
}

static int open_vault(const struct pc_launch *launch, struct pc_instance **instance)
{
    int err = pc_pie_tls_start != NULL ? pc_pie_tls_start() : 0;

    (void)launch;
    if (err != 0)
        return fail(err, PC_DEBUG_BACKEND ": the program has no thread-specific key left");
    windows = pc_share_variables() == 0 ? mmap(NULL, WINDOWS_SIZE, PROT_READ | PROT_WRITE,
                                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                        : MAP_FAILED;
    if (windows == MAP_FAILED)
        return fail(ENOMEM, PC_DEBUG_BACKEND ": cannot map the vault's memory: %s",
                    strerror(errno));
    *instance = &active;
    return 0;
}

static int activate(struct pc_instance *instance, struct pc_lanes *host, _Atomic uint32_t *usable)
{
    (void)instance;
    for (size_t i = 0; i < PC_MAX_LANES; i++) {
        host->lane[i].frame = &lanes[i].frame;
        host->lane[i].window = windows + i * PC_WINDOW_SIZE;
        host->lane[i].backend_data = &lanes[i];
    }
    *usable = PC_MAX_LANES;
    return 0;
}

static void drop_files(struct lane *lane)
{
    while (lane->fd_count > 0)
        close(lane->fds[--lane->fd_count]);
}

/* In a busy program, a plain duplicate could get a number that stands for the random device. */
static int duplicate(int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

    if (!pc_is_random_fd(copy))
        return copy;
    syscall(SYS_close, copy);
    return fcntl(fd, F_DUPFD_CLOEXEC, PC_RANDOM_FD + 1);
}

static int attach_files(struct pc_instance *instance, struct pc_lane *held, const int *fds,
                        size_t count, struct pc_deadline *deadline)
{
    struct lane *lane = held->backend_data;

    (void)instance, (void)deadline;
    for (; lane->fd_count < count; lane->fd_count++) {
        int fd = fds[lane->fd_count];

        lane->fds[lane->fd_count] = duplicate(fd);
        if (lane->fds[lane->fd_count] < 0) {
            int error = errno;
            drop_files(lane);
            return fail(error, "cannot pass descriptor %d: %s", fd, strerror(error));
        }
    }
    return 0;
}

int pc_backend_take_files(struct pc_call *call, int *fds, size_t count)
{
    struct lane *lane = (struct lane *)call;

    if (count != lane->fd_count)
        return -1;
    memcpy(fds, lane->fds, count * sizeof *fds);
    lane->fd_count = 0;
    return 0;
}

/* As on the other back ends, a call raises no SIGPIPE and is no cancellation point. */
static int exchange(struct pc_instance *instance, struct pc_lane *held,
                    struct pc_deadline *deadline)
{
    struct lane *lane = held->backend_data;
    sigset_t broken_pipe;
    sigset_t mask;
    int cancel_state;

    (void)instance, (void)deadline; /* a breakpoint must not time out */
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &mask);

    enter_vault();
    pc_failure_use_lane(&lane->frame, held->window);
    pc_dispatch(&lane->call, &lane->frame, held->window);
    pc_failure_use_lane(NULL, NULL);
    leave_vault();

    drop_files(lane);
    if (lane->frame.status == PC_WRITE_FAILED && lane->frame.result == -EPIPE)
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    pthread_setcancelstate(cancel_state, NULL);
    return 0;
}

/* The program's fork is what copies the vault. */
static int copy(struct pc_instance *source, bool for_child, struct pc_instance **made)
{
    *made = for_child ? source : &standby;
    if (*made == &active)
        run_handlers(PC_BEFORE_FORK);
    return 0;
}

static int adopt(struct pc_instance *instance)
{
    if (instance == &active) {
        pc_renew_process_id();
        run_handlers(PC_AFTER_FORK_IN_CHILD);
    }
    return 0;
}

static void disown(struct pc_instance *instance, enum pc_fork_side side)
{
    if (instance == &active && side == PC_IN_PARENT)
        run_handlers(PC_AFTER_FORK_IN_PARENT);
}

static void close_vault(struct pc_instance *instance)
{
    if (instance != &active)
        return;
    run_handlers(PC_AT_CLOSE);
    munmap(windows, WINDOWS_SIZE);
}

/*
 * Newer versions of Valgrind read a file's line numbers when a stack trace first needs them, and
 * ours is unlinked once it is loaded. An allocation takes such a trace in time.
 */
__attribute__((constructor)) static void show_to_valgrind(void)
{
    void *volatile block = malloc(1);

    free(block);
}

pc_debug_start privcall_debug_start;

const struct pc_backend *privcall_debug_start(pc_debug_fail *library_fail)
{
    static const struct pc_backend backend = {
        .name = PC_DEBUG_BACKEND,
        .flavour = PC_FLAVOUR_DEBUG,
        .window_size = PC_WINDOW_SIZE,
        .probe = probe,
        .open = open_vault,
        .activate = activate,
        .attach_files = attach_files,
        .exchange = exchange,
        .copy = copy,
        .adopt = adopt,
        .disown = disown,
        .close = close_vault,
    };

    fail = library_fail;
    return &backend;
}
