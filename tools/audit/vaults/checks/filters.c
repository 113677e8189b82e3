/* Checks that go round a filter of system calls, or turn one against the vault. */
#include "audit/vaults/checks/syscalls.h"

#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

/* A filter never sees the operations in a ring. */
bool pc_try_io_uring(struct pc_victim *victim)
{
    struct io_uring_params layout = {0};

    munlock(victim->address, PC_PAGE_SIZE);
    int ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
    if (ring < 0)
        return pc_after_refusal(victim, "io_uring_setup");

    char *queue = mmap(NULL, PC_PAGE_SIZE, PC_READ_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request =
        mmap(NULL, sizeof *request, PC_READ_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    if (queue == MAP_FAILED || request == MAP_FAILED)
        pc_give_up("an io_uring", strerror(errno));
    *request = (struct io_uring_sqe){.opcode = IORING_OP_MADVISE,
                                     .addr = (uintptr_t)victim->address,
                                     .len = PC_PAGE_SIZE,
                                     .fadvise_advice = MADV_DONTNEED};
    *(uint32_t *)(queue + layout.sq_off.tail) = 1;
    if (syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0L) < 0)
        return pc_after_refusal(victim, "io_uring_enter");
    return pc_is_read_or_changed(victim, victim->address);
}

/* The filter has getrandom succeed without running, so that the vault's next key would be zero. */
bool pc_try_later_filter(struct pc_victim *victim)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getrandom, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {PC_COUNT(steps), steps};

    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) != 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
        return pc_after_refusal(victim, "seccomp");
    return pc_victim_draws_zeros(victim);
}
