/*
 * The only way for memory to become executable. The guard copies the bytes to the staging area,
 * where the program cannot change them, scans them for WRPKRU and XRSTOR, and moves them into
 * place.
 */
#include "backends/pkey/guard/guard.h"

#include "codescan/find.h"

#define MAX_RANGES 2048
#define EDGE       (PC_STRAY_SIZE - 1) /* how much of such an instruction can lie across an edge */

struct range {
    uintptr_t start, end;
};

/* All that has been executable. An entry may be stale, since the guard does not see munmap. */
static PC_INHERITED struct range ranges[MAX_RANGES];
static PC_INHERITED size_t range_count;

/*
 * Whether the seccomp filter applies to any system call from there. Elsewhere it knows only the
 * addresses in the program's first code, so new code must have no system call.
 */
static bool is_filtered(uintptr_t address, size_t size)
{
    return address >= pc_at(0) - PC_ZONE_DISTANCE && address + size < pc_at(PC_ARENA_UNIT);
}

static bool remember(uintptr_t start, uintptr_t end)
{
    /* The zone is one entry: each library there gets new addresses, which would fill the list. */
    if (is_filtered(start, end - start)) {
        start = pc_at(0) - PC_ZONE_DISTANCE;
        end = pc_at(0);
    }
    for (size_t i = 0; i < range_count; i++) {
        if (ranges[i].start <= end && start <= ranges[i].end) {
            ranges[i].start = MIN(start, ranges[i].start);
            ranges[i].end = MAX(end, ranges[i].end);
            return true;
        }
    }
    if (range_count == MAX_RANGES)
        return false;
    ranges[range_count++] = (struct range){start, end};
    return true;
}

static bool has_system_call(const unsigned char *bytes, size_t size)
{
    for (size_t i = 0; i + 1 < size; i++)
        if (pc_enters_kernel(bytes + i))
            return true;
    return false;
}

/* With an invalid first argument, this call reads the address and then gives EINVAL, not EFAULT. */
static bool is_readable(uintptr_t address)
{
    return PC_SYSCALL(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) == -EINVAL;
}

/*
 * Checks for an instruction that starts in one mapping and ends in the next. `before` and `after`
 * are the addresses of the bytes on each side. Code is always readable, so a neighbour that is not
 * readable is no code, and this boundary is checked if it becomes code.
 */
static bool is_safe_boundary(uintptr_t before, uintptr_t after, bool may_call_kernel)
{
    unsigned char joined[2 * EDGE];

    if (!is_readable(pc_page_down(before)) || !is_readable(after))
        return true;
    pc_memcpy((uintptr_t)joined, before, EDGE);
    pc_memcpy((uintptr_t)joined + EDGE, after, EDGE);
    return pc_find_next(joined, sizeof joined, 0, NULL) == sizeof joined &&
           (may_call_kernel || !pc_enters_kernel(joined + EDGE - 1));
}

static bool is_staged_code_safe(uintptr_t address, size_t size)
{
    uintptr_t staging = pc_at(PC_AT_STAGING);
    const unsigned char *bytes = pc_pointer_to(staging);
    bool may_call_kernel = is_filtered(address, size);

    return pc_find_unsafe(bytes, size, 0, address) == size &&
           (may_call_kernel || !has_system_call(bytes, size)) &&
           is_safe_boundary(address - EDGE, staging, may_call_kernel) &&
           is_safe_boundary(staging + size - EDGE, address + size, may_call_kernel);
}

long pc_code_install(uintptr_t address, size_t size, uintptr_t bytes, size_t count)
{
    uintptr_t staging = pc_at(PC_AT_STAGING), start = pc_page_down(address);
    size_t length = pc_page_up(address + size) - start;

    long err = pc_map(staging, length, MAP_PRIVATE);
    if (err != 0)
        return err;
    pc_memcpy(staging + (address - start), bytes, count);
    err = is_staged_code_safe(start, length)
              ? PC_TRUSTED_SYSCALL(SYS_pkey_mprotect, staging, length, PROT_READ | PROT_EXEC, 0)
              : -EACCES;
    if (err == 0)
        return pc_move_staged(start, length);
    pc_unmap(staging, length);
    return err;
}

long pc_code_add(uintptr_t address, size_t size, uintptr_t bytes)
{
    if (address % PC_PAGE_SIZE != 0 || size % PC_PAGE_SIZE != 0 || size > PC_STAGING_SIZE ||
        pc_touches_arena(address, size))
        return -EINVAL;
    if (!remember(address, address + size))
        return -ENOMEM;
    if (bytes == 0) /* this only records code that was there before the guard */
        return 0;
    return pc_touches_arena(bytes, size) ? -EFAULT : pc_code_install(address, size, bytes, size);
}

/* Nothing is writable and executable at once, so pages that can be written are no longer code. */
static bool may_be_code(uintptr_t start, uintptr_t end)
{
    for (size_t i = 0; i < range_count; i++) {
        uintptr_t from = MAX(start, ranges[i].start);
        uintptr_t to = MIN(end, ranges[i].end);
        if (from < to && PC_TRUSTED_SYSCALL(SYS_madvise, from, to - from, MADV_POPULATE_WRITE) != 0)
            return true;
    }
    return false;
}

/* Code that moved would have new neighbours, and code that grew would have unscanned bytes. */
long pc_code_remap(uintptr_t address, size_t size, size_t new_size, long flags, uintptr_t target)
{
    size_t used = size != 0 ? size : PC_PAGE_SIZE;
    bool has_target = (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0;

    if (pc_touches_arena(address, used) || (has_target && pc_touches_arena(target, new_size)) ||
        may_be_code(address, pc_page_up(address + used)))
        return -EPERM;
    return PC_TRUSTED_SYSCALL(SYS_mremap, address, size, new_size, flags, has_target ? target : 0);
}
