#include "backends/process/vault/memory.h"

#include "backends/process/vault/sandbox.h"
#include "base/page.h"
#include "base/system_call.h"
#include "vault/buffer.h"
#include "vault/support.h"

#include <privcall/vault.h>

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* Frames of up to this size cannot step over it, even in code built without stack probes. */
#define GUARD_SIZE     (64U << 10)
#define HEAP_STEP_SIZE (32 << 10)

extern char __data_start[], _end[];

static PRIVCALL_SHARED _Atomic int64_t unclosed_copies = 1;

static bool swap_is_allowed;
static char *heap_start;
static _Atomic(char *) heap_locked_to;
static size_t stack_count;

/* The helper cannot read /proc/self/maps, but madvise fails on a page that is not mapped. */
static char *start_of_mapping(const void *address, const char *floor)
{
    char *page = pc_pointer_to(pc_page_down((uintptr_t)address));

    while (page != floor && madvise(page - PC_PAGE_SIZE, PC_PAGE_SIZE, MADV_NORMAL) == 0)
        page -= PC_PAGE_SIZE;
    return page;
}

int pc_memory_prepare(void)
{
    const char *page_after_data = pc_pointer_to(pc_page_up((uintptr_t)_end));

    pc_buffer_may_lock = pc_sandbox_may_call(SYS_mlock2);
    pc_use_one_heap(HEAP_STEP_SIZE); /* so that there is one range to lock and to wipe */
    /* libc keeps this thread's own variables just below the first allocation. */
    heap_start = start_of_mapping((char *)sbrk(0) - mallinfo2().arena, page_after_data);
    return pc_share_variables();
}

/* Pages are locked as they are touched, so that an idle vault stays small. */
static bool lock_range(const void *start, const void *end)
{
    char *first = pc_pointer_to(pc_page_down((uintptr_t)start));

    return pc_sandbox_may_call(SYS_mlock2) &&
           mlock2(first, (size_t)((const char *)end - first), MLOCK_ONFAULT) == 0;
}

int pc_memory_lock(bool may_swap)
{
    /* The kernel puts this string at the very top of the first stack. */
    const char *stack_top = (const char *)getauxval(AT_EXECFN);
    char *heap_end = sbrk(0);

    swap_is_allowed = may_swap;
    atomic_store(&heap_locked_to, heap_end);
    /* A stack that is locked down to its lowest page stays locked as it grows. */
    bool is_locked = lock_range(__data_start, _end) && lock_range(heap_start, heap_end) &&
                     lock_range(start_of_mapping(__builtin_frame_address(0), NULL), stack_top);
    return is_locked || may_swap ? 0 : ENOMEM;
}

int pc_memory_lock_future(void)
{
    return swap_is_allowed || mlockall(MCL_FUTURE | MCL_ONFAULT) == 0 ? 0 : ENOMEM;
}

uint64_t pc_memory_lock_limit(void)
{
    struct rlimit limit = {0};

    (void)getrlimit(RLIMIT_MEMLOCK, &limit);
    return limit.rlim_cur;
}

void pc_memory_lock_new_heap(void)
{
    if (!swap_is_allowed)
        return;
    char *heap_end = sbrk(0);
    char *locked_to = atomic_load_explicit(&heap_locked_to, memory_order_relaxed);

    if (heap_end > locked_to &&
        atomic_compare_exchange_strong(&heap_locked_to, &locked_to, heap_end))
        (void)lock_range(locked_to, heap_end);
}

void *pc_stack_create(void)
{
    /* Stacks beyond the first may take half of the limit, so that they never starve the heap. */
    bool may_lock =
        stack_count == 0 ||
        (stack_count + 1) * (uint64_t)(PC_STACK_SIZE + GUARD_SIZE) <= pc_memory_lock_limit() / 2;

    if (!may_lock && !swap_is_allowed)
        return NULL;
    char *guard = mmap(NULL, GUARD_SIZE + PC_STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (guard == MAP_FAILED)
        return NULL;
    char *stack = guard + GUARD_SIZE;
    if (mprotect(guard, GUARD_SIZE, PROT_NONE) != 0) {
        munmap(guard, GUARD_SIZE + PC_STACK_SIZE);
        return NULL;
    }
    if (may_lock && swap_is_allowed)
        (void)lock_range(stack, stack + PC_STACK_SIZE);
    stack_count++;
    return stack;
}

/*
 * Writing a page that is still blank would only allocate it. This calls nothing, since by the end
 * libc's own data is gone.
 */
__attribute__((always_inline)) static inline void wipe_used_pages(char *start, char *end)
{
    while (start < end) {
        char *stop = start + (PC_MIN_PAGE_SIZE - (uintptr_t)start % PC_MIN_PAGE_SIZE);
        const char *scan = start;
        stop = stop < end ? stop : end;
        size_t words = (size_t)(stop - start) / sizeof(uint64_t);
        bool is_blank = words * sizeof(uint64_t) == (size_t)(stop - start);
        for (; is_blank && words != 0; words--, scan += sizeof(uint64_t)) {
            uint64_t word;
            __builtin_memcpy(&word, scan, sizeof word);
            is_blank = word == 0;
        }
        if (!is_blank)
            pc_cpu_wipe(start, (size_t)(stop - start));
        start = stop;
    }
}

void pc_stack_destroy(void *stack, bool wipe)
{
    if (wipe)
        wipe_used_pages(stack, (char *)stack + PC_STACK_SIZE);
    munmap((char *)stack - GUARD_SIZE, GUARD_SIZE + PC_STACK_SIZE);
    stack_count--;
}

void pc_memory_count_copies(int change)
{
    atomic_fetch_add(&unclosed_copies, change);
}

_Noreturn void pc_memory_wipe_and_exit(void)
{
    char *heap = heap_start;
    char *heap_end = sbrk(0);
    char *stack_end = start_of_mapping(__builtin_frame_address(0), NULL);

    if (atomic_fetch_sub(&unclosed_copies, 1) == 1)
        wipe_used_pages(pc_shared_start, pc_shared_end);
    wipe_used_pages(stack_end, pc_cpu_stack_pointer() - PC_CPU_RED_ZONE_SIZE);
    wipe_used_pages(heap, heap_end);
    wipe_used_pages(__data_start, pc_shared_start);
    wipe_used_pages(pc_shared_end, _end);
    PC_SYSCALL(SYS_exit_group, 0);
    __builtin_unreachable();
}
