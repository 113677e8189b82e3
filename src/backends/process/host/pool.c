/*
 * Children inherit a standby's channel and liveness lock, so it lives as long as any of them does.
 * They can all write that channel, so no call and no file ever goes to a standby.
 */
#include "backends/process/host/pool.h"

#include "backends/process/host/fd_socket.h"
#include "backends/process/host/handoff.h"
#include "backends/process/host/report.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>

/* A copy may be killed after it has read a request, and a later ack may overwrite ours. */
#define TRIES     3
#define TRY_AGAIN 1

struct pc_pool {
    struct pc_fd_socket requests;
    uint32_t token[PC_TOKEN_WORDS];
    const struct pc_pool_page *page;
    struct pc_instance *standbys[PC_POOL_STANDBYS];
    uint32_t timeout_ms;
    uint32_t window_extra;
    struct pc_forbidden_calls forbidden;
    bool knows_pids; /* this process is in the helpers' pid namespace */
};

static void leave(struct pc_pool *pool)
{
    for (size_t i = 0; i < PC_POOL_STANDBYS; i++)
        if (pool->standbys[i] != NULL)
            pc_connection_destroy(pool->standbys[i], true);
    if (pool->page != NULL)
        munmap((void *)pool->page, sizeof *pool->page);
    munmap(pool, sizeof *pool);
}

/* The helper maps the acks first. The last seal then keeps every program from writing them. */
static int hand_over(struct pc_pool *pool, struct pc_instance *helper, int requests, int acks)
{
    const int fds[] = {requests, acks};
    struct pc_control_request command = {PC_COMMAND_CREATE_POOL, .fds = fds, .fd_count = 2};

    if (fcntl(acks, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0)
        return pc_fail_errno(errno, "process: cannot seal a file in memory");
    int err = pc_handoff_command(helper, &command, pc_command_deadline(helper));
    if (err != 0)
        return err == PC_DEAD_ALREADY ? -EOWNERDEAD : err;
    if (command.outcome == -EPROTO)
        return pc_fail(ENOEXEC, "process: the vault predates PRIVCALL_STATELESS; build it again");
    if (command.outcome != 0)
        return pc_fail_errno(-command.outcome, "process: the helper cannot set up its memory");

    void *pages = fcntl(acks, F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SEAL) == 0
                      ? mmap(NULL, sizeof *pool->page, PROT_READ, MAP_SHARED, acks, 0)
                      : MAP_FAILED;
    if (pages == MAP_FAILED)
        return pc_fail_errno(errno, "process: cannot map the pages to share with the vault");
    pool->page = pages;
    return 0;
}

static int connect_pool(struct pc_pool *pool, struct pc_instance *helper)
{
    int requests =
        pc_fd_socket_create(&pool->requests, pool->token, sizeof(struct pc_copy_request));
    if (requests < 0)
        return requests;
    int acks = pc_memfd_create("privcall-acks", 0, sizeof *pool->page);
    int err = acks < 0 ? acks : hand_over(pool, helper, requests, acks);
    if (acks >= 0)
        close(acks);
    close(requests);
    return err;
}

static int create(struct pc_instance *helper, struct pc_pool **created)
{
    struct pc_pool *pool =
        mmap(NULL, sizeof *pool, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (pool == MAP_FAILED)
        return pc_fail_errno(errno, "process: cannot allocate a pool's record");
    (void)madvise(pool, sizeof *pool, MADV_DONTDUMP); /* for the token */
    pool->timeout_ms = helper->timeout_ms;
    pool->window_extra = helper->window_extra;
    pool->forbidden = helper->forbidden;
    pool->knows_pids = helper->pid != 0;
    int err = connect_pool(pool, helper);
    if (err != 0) {
        leave(pool);
        return err;
    }
    helper->prefers_one_thread = true;
    *created = pool;
    return 0;
}

static unsigned count_standbys(const struct pc_pool *pool)
{
    unsigned count = 0;

    for (size_t i = 0; i < PC_POOL_STANDBYS; i++)
        count += pool->standbys[i] != NULL && !pc_helper_is_dead(pool->standbys[i]);
    return count;
}

static void wake(struct pc_instance *helper)
{
    uint32_t asleep = PC_SLOT_ASLEEP;

    if (helper == NULL)
        return;
    _Atomic uint32_t *state = &helper->channel->slots[PC_CONTROL].state;
    atomic_compare_exchange_strong(state, &asleep, PC_SLOT_NOTIFIED);
    pc_futex_wake(state);
}

static int fail_gone(void)
{
    return pc_fail(EOWNERDEAD, "no copy of the vault is left in any process of the program");
}

/* Whoever answered without an ack may be an impostor, so not even its error is believed. */
static int check_ack(const struct pc_pool *pool, uint64_t nonce, int err, uint32_t waited_ms)
{
    const struct pc_ack *ack = &pool->page->of_request[nonce % PC_ACK_COUNT];
    int fork_error = (int)atomic_load(&ack->error);
    bool is_genuine = atomic_load(&ack->nonce) == nonce;

    if (err == -ETIMEDOUT)
        return pc_fail(is_genuine || count_standbys(pool) != 0 ? ETIMEDOUT : EOWNERDEAD,
                       "no copy of the vault answered within %u ms", waited_ms);
    if (!is_genuine) {
        fail_gone();
        return TRY_AGAIN;
    }
    if (err == -EOWNERDEAD && fork_error != 0)
        return pc_fail_to_fork(fork_error);
    return err == -EOWNERDEAD ? TRY_AGAIN : err;
}

static int send_request(const struct pc_pool *pool, struct pc_instance *own,
                        struct pc_instance *helper, struct pc_helper_fds *helper_fds)
{
    struct pc_deadline deadline = pc_command_deadline(helper);
    uint64_t nonce;
    const struct pc_fd_send request = {&pool->requests,    NULL,
                                       pool->token,        {&nonce, sizeof nonce},
                                       helper_fds->theirs, PC_HELPER_FD_COUNT};

    /* With no standby left, no answer means that the pool is gone. So wait until every copy has
     * polled. */
    if (count_standbys(pool) == 0 && deadline.timeout_ms < 3 * PC_POOL_POLL_MS)
        deadline.timeout_ms = 3 * PC_POOL_POLL_MS;
    if (getentropy(&nonce, sizeof nonce) != 0)
        return pc_fail_errno(errno, "process: cannot get random bytes");
    int err = pc_fd_socket_send(&request, &deadline);
    /* The name is free, or a stranger has it and takes no messages. */
    if (err == -ECONNREFUSED || err == -EPERM || err == -EPIPE || err == -ECONNRESET)
        return fail_gone();
    if (err == -ENETUNREACH)
        return -EOWNERDEAD;
    if (err != 0 && err != -ETIMEDOUT)
        return err;
    if (err == 0) {
        for (size_t i = 0; i < PC_POOL_STANDBYS; i++)
            wake(pool->standbys[i]);
        if (count_standbys(pool) == 0)
            wake(own);
        err = pc_await_report(helper, helper_fds, deadline);
    }
    return check_ack(pool, nonce, err, deadline.timeout_ms);
}

static int try_request(const struct pc_pool *pool, struct pc_instance *own, bool is_standby,
                       struct pc_instance **copy)
{
    struct pc_instance *helper;
    struct pc_helper_fds helper_fds;

    int err = pc_connection_create(pool->timeout_ms, pool->window_extra, &pool->forbidden, &helper,
                                   &helper_fds);
    if (err != 0)
        return err;
    helper->channel->is_standby = is_standby;
    helper->prefers_one_thread = true;
    err = pc_connection_set_inherited(helper, is_standby);
    if (err == 0)
        err = send_request(pool, own, helper, &helper_fds);
    pc_helper_fds_close(&helper_fds);
    if (err != 0) {
        pc_connection_destroy(helper, true);
        return err;
    }
    if (!pool->knows_pids)
        helper->pid = 0;
    *copy = helper;
    return 0;
}

/* `own` is this process's copy, if it has one. */
static int request_copy(const struct pc_pool *pool, struct pc_instance *own, bool is_standby,
                        struct pc_instance **copy)
{
    for (int tries = 0; tries < TRIES; tries++) {
        int err = try_request(pool, own, is_standby, copy);
        if (err != TRY_AGAIN)
            return err;
    }
    if (count_standbys(pool) == 0)
        return -EOWNERDEAD;
    return pc_fail(EAGAIN, "process: each new copy of the vault ended before it was ready");
}

static int copy(struct pc_pool *pool, struct pc_instance **made)
{
    return request_copy(pool, NULL, false, made);
}

static int keep_standbys(struct pc_pool *pool, struct pc_instance *own, unsigned count)
{
    int err = 0;

    for (size_t i = 0; i < PC_POOL_STANDBYS && err == 0 && count_standbys(pool) < count; i++) {
        struct pc_instance **standby = &pool->standbys[i];
        if (*standby != NULL && pc_helper_is_dead(*standby)) {
            pc_connection_destroy(*standby, true);
            *standby = NULL;
        }
        if (*standby == NULL)
            err = request_copy(pool, own, true, standby);
    }
    return err;
}

/* A parent in another pid namespace has no number. */
static void inherit(struct pc_pool *pool)
{
    if (getppid() == 0)
        pool->knows_pids = false;
}

const struct pc_pool_backend pc_process_pool = {
    .create = create,
    .copy = copy,
    .count_standbys = count_standbys,
    .keep_standbys = keep_standbys,
    .inherit = inherit,
    .leave = leave,
};
