/*
 * Robust mutexes. A bug can write a thread's list of them, and the kernel would follow it into the
 * zone. So the kernel has no list, and the monitor does its work when a thread ends by itself.
 */
#include "regions/smap/monitor/monitor.h"

#include <linux/futex.h>

#define INHERITS_PRIORITY 1UL /* in a link */

struct head {
    uint64_t first, word_offset, pending;
};

void pc_smap_take_over_robust_list(struct pc_smap_thread *thread)
{
    size_t size;

    PC_SYSCALL(SYS_get_robust_list, 0, &thread->robust_list, &size);
    PC_SYSCALL(SYS_set_robust_list, 0, sizeof(struct head));
}

long pc_smap_robust_list(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    if (number == SYS_set_robust_list) {
        if (arguments[1] != sizeof(struct head))
            return -EINVAL;
        thread->robust_list = arguments[0];
        return 0;
    }

    const long err = pc_smap_syscall(number, arguments);
    if (err != 0 || ((int)arguments[0] != 0 && (int)arguments[0] != PC_SYSCALL(SYS_gettid)))
        return err;
    return pc_smap_write(thread, arguments[1], &thread->robust_list, sizeof thread->robust_list);
}

/* Not even in a region that the thread has left open. */
static bool read_outside(const struct pc_smap_thread *thread, void *to, uint64_t from, size_t size)
{
    return !pc_smap_in_zone(thread->machine, from) && pc_smap_copy(to, (void *)from, size) == 0;
}

/* Gives whether a waiter must be woken. */
static bool mark_abandoned(const struct pc_smap_thread *thread, uint64_t word, bool is_pending)
{
    const long self = PC_SYSCALL(SYS_gettid);
    uint32_t value;

    while (word % sizeof value == 0 && read_outside(thread, &value, word, sizeof value)) {
        if ((value & FUTEX_TID_MASK) != self)
            return is_pending && (value & FUTEX_TID_MASK) == 0;

        const long found =
            pc_smap_exchange(word, value, (value & FUTEX_WAITERS) | FUTEX_OWNER_DIED);
        if (found < 0 || found == value)
            return found >= 0 && value & FUTEX_WAITERS;
    }
    return false;
}

/* The kernel itself hands on a mutex that inherits priority. */
static void release(const struct pc_smap_thread *thread, const struct head *head, uint64_t link)
{
    const uint64_t word = (link & ~INHERITS_PRIORITY) + head->word_offset;

    if (mark_abandoned(thread, word, link == head->pending) && !(link & INHERITS_PRIORITY))
        PC_SYSCALL(SYS_futex, word, FUTEX_WAKE, 1);
}

void pc_smap_release_mutexes(struct pc_smap_thread *thread)
{
    const uint64_t list = thread->robust_list;
    struct head head;

    if (list == 0 || !read_outside(thread, &head, list, sizeof head))
        return;

    uint64_t link = head.first, next;
    for (int i = 0; i < ROBUST_LIST_LIMIT && (link & ~INHERITS_PRIORITY) != list; i++) {
        const bool has_next = read_outside(thread, &next, link & ~INHERITS_PRIORITY, sizeof next);

        if (link != head.pending)
            release(thread, &head, link);
        if (!has_next)
            break;
        link = next;
    }
    if (head.pending != 0)
        release(thread, &head, head.pending);
}
