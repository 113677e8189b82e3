/*
 * Calls whose arguments point at more pointers. The kernel gets a vetted copy, in memory that no
 * other thread can change between the check and the call.
 */
#include "regions/smap/monitor/monitor.h"

#include <sys/socket.h>
#include <sys/uio.h>

#define MAX_VECTORS  1024
#define MAX_MESSAGES 128

#define VET(thread, pointer, writes)                                                               \
    ((pointer) = (void *)pc_smap_vet(thread, (uint64_t)(pointer), writes))

/* Replaces *address with that of the copy. */
static long copy_vectors(struct pc_smap_thread *thread, struct iovec *copy, uint64_t *address,
                         uint64_t count, bool writes)
{
    if (count > MAX_VECTORS)
        return -EINVAL;
    if (pc_smap_read(thread, copy, *address, count * sizeof *copy) != 0)
        return -EFAULT;
    for (size_t i = 0; i < count; i++)
        VET(thread, copy[i].iov_base, writes);
    *address = (uint64_t)copy;
    return 0;
}

/* A child of fork has its zone in the same place, and no thread here has its regions open. */
static long copy_remote_vectors(struct pc_smap_thread *thread, struct iovec *copy,
                                uint64_t *arguments)
{
    long err = copy_vectors(thread, copy, &arguments[3], arguments[4], true);

    for (size_t i = 0; err == 0 && i < arguments[4]; i++)
        if (pc_smap_in_zone(thread->machine, (uint64_t)copy[i].iov_base))
            copy[i].iov_base = (void *)thread->machine->zone;
    return err;
}

long pc_smap_vectors(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    const bool only_reads = number == SYS_writev || number == SYS_pwritev ||
                            number == SYS_pwritev2 || number == SYS_process_vm_writev;
    struct iovec *copy = (struct iovec *)thread->scratch;

    long err = copy_vectors(thread, copy, &arguments[1], arguments[2], !only_reads);
    if (err == 0 && (number == SYS_process_vm_readv || number == SYS_process_vm_writev))
        err = copy_remote_vectors(thread, copy + MAX_VECTORS, arguments);
    return err != 0 ? err : pc_smap_syscall(number, arguments);
}

struct messages {
    struct mmsghdr headers[MAX_MESSAGES];
    struct iovec vectors[MAX_MESSAGES][MAX_VECTORS];
};
_Static_assert(sizeof(struct messages) <= sizeof((struct pc_smap_thread *)0)->scratch, "they fit");

static long copy_message(struct pc_smap_thread *thread, size_t index, uint64_t from, bool receives)
{
    struct messages *copy = (struct messages *)thread->scratch;
    struct msghdr *header = &copy->headers[index].msg_hdr;

    if (pc_smap_read(thread, header, from, sizeof *header) != 0)
        return -EFAULT;
    if (header->msg_iovlen > MAX_VECTORS)
        return -EMSGSIZE;
    VET(thread, header->msg_name, receives);
    VET(thread, header->msg_control, receives);

    uint64_t vectors = (uint64_t)header->msg_iov;
    header->msg_iov = copy->vectors[index];
    return copy_vectors(thread, header->msg_iov, &vectors, header->msg_iovlen, receives);
}

#define COPY_BACK(thread, to, from, field)                                                         \
    pc_smap_write(thread, (to) + offsetof(struct mmsghdr, field), &(from)->field,                  \
                  sizeof(from)->field)

static bool copy_back(struct pc_smap_thread *thread, uint64_t to, const struct mmsghdr *from,
                      bool receives, bool is_batch)
{
    if (receives && (COPY_BACK(thread, to, from, msg_hdr.msg_namelen) ||
                     COPY_BACK(thread, to, from, msg_hdr.msg_controllen) ||
                     COPY_BACK(thread, to, from, msg_hdr.msg_flags)))
        return false;
    return !is_batch || COPY_BACK(thread, to, from, msg_len) == 0;
}

/* A batch is cut to MAX_MESSAGES, as the kernel cuts it to 1024. */
long pc_smap_messages(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    const bool is_batch = number == SYS_sendmmsg || number == SYS_recvmmsg;
    const bool receives = number == SYS_recvmsg || number == SYS_recvmmsg;
    const struct mmsghdr *copies = ((struct messages *)thread->scratch)->headers;
    const uint64_t original = arguments[1];
    size_t count = is_batch ? (uint32_t)arguments[2] : 1;

    if (count > MAX_MESSAGES)
        arguments[2] = count = MAX_MESSAGES;
    for (size_t i = 0; i < count; i++) {
        long err = copy_message(thread, i, original + i * sizeof *copies, receives);
        if (err != 0)
            return err;
    }
    arguments[1] = (uint64_t)copies;

    long result = pc_smap_syscall(number, arguments);
    for (long i = 0; result >= 0 && i < (is_batch ? result : 1); i++)
        if (!copy_back(thread, original + i * sizeof *copies, &copies[i], receives, is_batch))
            return -EFAULT;
    return result;
}

static long copy_strings(struct pc_smap_thread *thread, uint64_t *list, size_t *used)
{
    uint64_t from = *list, string = 1;

    if (from == 0)
        return 0;
    *list = (uint64_t)&thread->scratch[*used];
    for (; string != 0; from += sizeof string) {
        if (*used == sizeof thread->scratch / sizeof string)
            return -E2BIG;
        if (pc_smap_read(thread, &string, from, sizeof string) != 0)
            return -EFAULT;
        thread->scratch[(*used)++] = pc_smap_vet(thread, string, false);
    }
    return 0;
}

/* The new program runs natively, and starts with the mask that this one believes it has. */
long pc_smap_exec(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    uint64_t *lists = &arguments[number == SYS_execve ? 1 : 2];
    size_t used = 0;

    long err = copy_strings(thread, &lists[0], &used);
    if (err == 0)
        err = copy_strings(thread, &lists[1], &used);
    if (err == 0)
        err = pc_smap_set_kernel_mask(thread->mask);
    if (err == 0)
        err = pc_smap_syscall(number, arguments);
    pc_smap_apply_mask(thread);
    return err;
}

/* Calls that wait under a mask of their own, which a handler that interrupts them inherits. */
long pc_smap_wait(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    uint64_t pair[2] = {0};
    uint64_t *mask = number == SYS_rt_sigsuspend ? &arguments[0]
                     : number == SYS_ppoll       ? &arguments[3]
                     : number == SYS_pselect6    ? &pair[0]
                                                 : &arguments[4];

    if (number == SYS_pselect6 && arguments[5] != 0) {
        if (pc_smap_read(thread, pair, arguments[5], sizeof pair) != 0)
            return -EFAULT;
        arguments[5] = (uint64_t)pair;
    }
    const bool has_mask = *mask != 0;
    if (has_mask) {
        if (pc_smap_read(thread, &thread->waiting_mask, *mask, sizeof thread->waiting_mask) != 0)
            return -EFAULT;
        *mask = (uint64_t)&thread->waiting_mask;
    }

    long result = pc_smap_syscall(number, arguments);
    thread->has_waiting_mask = has_mask && result == -EINTR;
    return result;
}
