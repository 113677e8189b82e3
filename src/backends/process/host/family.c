/*
 * Children inherit a standby's channel and lifeline, so it lives as long as any of them does. They
 * can all write that channel, so no call and no file ever goes to a standby.
 */
#include "backends/process/host/family.h"

#include "backends/process/host/handoff.h"
#include "backends/process/host/mailbox.h"
#include "backends/process/host/report.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>

/* A copy may be killed with an order in hand, and a receipt overwritten by a later one. */
#define TRIES     3
#define TRY_AGAIN 1

struct pc_family {
    struct pc_mailbox orders;
    uint32_t token[PC_TOKEN_WORDS];
    const struct pc_receipts *receipts;
    struct pc_instance *standbys[PC_FAMILY_STANDBYS];
    uint32_t timeout_ms;
    bool knows_pids; /* this process is in the helpers' pid namespace */
};

static void leave(struct pc_family *family)
{
    for (size_t i = 0; i < PC_FAMILY_STANDBYS; i++)
        if (family->standbys[i] != NULL)
            pc_ties_destroy(family->standbys[i], true);
    if (family->receipts != NULL)
        munmap((void *)family->receipts, sizeof *family->receipts);
    munmap(family, sizeof *family);
}

/* The helper maps the receipts first. The last seal then keeps every program from writing them. */
static int hand_over(struct pc_family *family, struct pc_instance *helper, int orders, int receipts)
{
    const int fds[] = {orders, receipts};
    struct pc_control_request found = {PC_COMMAND_FOUND_FAMILY, .fds = fds, .fd_count = 2};

    if (fcntl(receipts, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0)
        return pc_fail_errno(errno, "process: cannot seal a file in memory");
    int err = pc_handoff_command(helper, &found, pc_helper_patience(helper));
    if (err != 0)
        return err == PC_DEAD_ALREADY ? -EOWNERDEAD : err;
    if (found.outcome == -EPROTO)
        return pc_fail(ENOEXEC, "process: the vault predates PRIVCALL_STATELESS; build it again");
    if (found.outcome != 0)
        return pc_fail_errno(-found.outcome, "process: the helper cannot set up its memory");

    void *pages = fcntl(receipts, F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SEAL) == 0
                      ? mmap(NULL, sizeof *family->receipts, PROT_READ, MAP_SHARED, receipts, 0)
                      : MAP_FAILED;
    if (pages == MAP_FAILED)
        return pc_fail_errno(errno, "process: cannot map the pages to share with the vault");
    family->receipts = pages;
    return 0;
}

static int connect_family(struct pc_family *family, struct pc_instance *helper)
{
    int orders = pc_mailbox_create(&family->orders, family->token, sizeof(struct pc_order));
    if (orders < 0)
        return orders;
    int receipts = pc_memfd_create("privcall-receipts", 0, sizeof *family->receipts);
    int err = receipts < 0 ? receipts : hand_over(family, helper, orders, receipts);
    if (receipts >= 0)
        close(receipts);
    close(orders);
    return err;
}

static int found(struct pc_instance *helper, struct pc_family **founded)
{
    struct pc_family *family =
        mmap(NULL, sizeof *family, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (family == MAP_FAILED)
        return pc_fail_errno(errno, "process: cannot allocate a helper's record");
    (void)madvise(family, sizeof *family, MADV_DONTDUMP); /* for the token */
    family->timeout_ms = helper->timeout_ms;
    family->knows_pids = helper->pid != 0;
    int err = connect_family(family, helper);
    if (err != 0) {
        leave(family);
        return err;
    }
    helper->spares_threads = true;
    *founded = family;
    return 0;
}

static unsigned count_standbys(const struct pc_family *family)
{
    unsigned count = 0;

    for (size_t i = 0; i < PC_FAMILY_STANDBYS; i++)
        count += family->standbys[i] != NULL && !pc_helper_is_dead(family->standbys[i]);
    return count;
}

static void wake(struct pc_instance *helper)
{
    uint32_t asleep = PC_SLOT_ASLEEP;

    if (helper == NULL)
        return;
    _Atomic uint32_t *state = &helper->channel->slots[PC_CONTROL].state;
    atomic_compare_exchange_strong(state, &asleep, PC_SLOT_NUDGED);
    pc_futex_wake(state);
}

static int fail_gone(void)
{
    return pc_fail(EOWNERDEAD, "no copy of the vault is left in any process of the program");
}

/* Whoever answered without a receipt may be an impostor, so not even its error is believed. */
static int judge(const struct pc_family *family, uint64_t nonce, int err, uint32_t waited_ms)
{
    const struct pc_receipt *receipt = &family->receipts->of_order[nonce % PC_RECEIPT_COUNT];
    int fork_error = (int)atomic_load(&receipt->error);
    bool is_genuine = atomic_load(&receipt->nonce) == nonce;

    if (err == -ETIMEDOUT)
        return pc_fail(is_genuine || count_standbys(family) != 0 ? ETIMEDOUT : EOWNERDEAD,
                       "no copy of the vault answered within %u ms", waited_ms);
    if (!is_genuine) {
        fail_gone();
        return TRY_AGAIN;
    }
    if (err == -EOWNERDEAD && fork_error != 0)
        return pc_fail_to_start(&(struct pc_report){.step = PC_START_FORK, .error = fork_error});
    return err == -EOWNERDEAD ? TRY_AGAIN : err;
}

static int place_order(const struct pc_family *family, struct pc_instance *own,
                       struct pc_instance *helper, struct pc_ties *ties)
{
    struct pc_deadline deadline = pc_helper_patience(helper);
    uint64_t nonce;
    const struct pc_post order = {&family->orders,        NULL,          family->token,
                                  {&nonce, sizeof nonce}, ties->helpers, PC_TIE_COUNT};

    /* Silence then counts as the family's end, so every copy must have had time to look. */
    if (count_standbys(family) == 0 && deadline.timeout_ms < 3 * PC_FAMILY_LOOK_MS)
        deadline.timeout_ms = 3 * PC_FAMILY_LOOK_MS;
    if (getentropy(&nonce, sizeof nonce) != 0)
        return pc_fail_errno(errno, "process: cannot get random bytes");
    int err = pc_mailbox_post(&order, &deadline);
    /* The name is free, or a stranger has it and takes no messages. */
    if (err == -ECONNREFUSED || err == -EPERM || err == -EPIPE || err == -ECONNRESET)
        return fail_gone();
    if (err == -ENETUNREACH)
        return -EOWNERDEAD;
    if (err != 0 && err != -ETIMEDOUT)
        return err;
    if (err == 0) {
        for (size_t i = 0; i < PC_FAMILY_STANDBYS; i++)
            wake(family->standbys[i]);
        if (count_standbys(family) == 0)
            wake(own);
        err = pc_await_report(helper, ties, deadline);
    }
    return judge(family, nonce, err, deadline.timeout_ms);
}

static int try_order(const struct pc_family *family, struct pc_instance *own, bool is_standby,
                     struct pc_instance **copy)
{
    struct pc_instance *helper;
    struct pc_ties ties;

    int err = pc_ties_create(family->timeout_ms, &helper, &ties);
    if (err != 0)
        return err;
    helper->channel->is_standby = is_standby;
    helper->spares_threads = true;
    err = pc_ties_set_inherited(helper, is_standby);
    if (err == 0)
        err = place_order(family, own, helper, &ties);
    pc_ties_close(&ties);
    if (err != 0) {
        pc_ties_destroy(helper, true);
        return err;
    }
    if (!family->knows_pids)
        helper->pid = 0;
    *copy = helper;
    return 0;
}

/* `own` is this process's copy, if it has one. */
static int order(const struct pc_family *family, struct pc_instance *own, bool is_standby,
                 struct pc_instance **copy)
{
    for (int tries = 0; tries < TRIES; tries++) {
        int err = try_order(family, own, is_standby, copy);
        if (err != TRY_AGAIN)
            return err;
    }
    if (count_standbys(family) == 0)
        return -EOWNERDEAD;
    return pc_fail(EAGAIN, "process: each new copy of the vault ended before it was ready");
}

static int copy(struct pc_family *family, struct pc_instance **made)
{
    return order(family, NULL, false, made);
}

static int keep_standbys(struct pc_family *family, struct pc_instance *own, unsigned count)
{
    int err = 0;

    for (size_t i = 0; i < PC_FAMILY_STANDBYS && err == 0 && count_standbys(family) < count; i++) {
        struct pc_instance **standby = &family->standbys[i];
        if (*standby != NULL && pc_helper_is_dead(*standby)) {
            pc_ties_destroy(*standby, true);
            *standby = NULL;
        }
        if (*standby == NULL)
            err = order(family, own, true, standby);
    }
    return err;
}

/* A parent in another pid namespace has no number. */
static void inherit(struct pc_family *family)
{
    if (getppid() == 0)
        family->knows_pids = false;
}

const struct pc_family_backend pc_process_family = {
    .found = found,
    .copy = copy,
    .keep_standbys = keep_standbys,
    .inherit = inherit,
    .leave = leave,
};
