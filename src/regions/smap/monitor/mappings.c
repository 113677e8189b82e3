/* Calls that change mappings. None may touch the zone, or privcall's code and constants. */
#include "regions/smap/monitor/monitor.h"

#include <linux/magic.h>
#include <sys/shm.h>
#include <sys/statfs.h>

#define ACCESS (PROT_READ | PROT_WRITE | PROT_EXEC)

static uint64_t end_of(uint64_t start, uint64_t size)
{
    if (start >= PC_SMAP_USER_END || size >= PC_SMAP_USER_END - start)
        return PC_SMAP_USER_END;
    return (start + size + PC_SMAP_PAGE - 1) & -PC_SMAP_PAGE;
}

static bool meets_zone(const struct pc_smap_machine *machine, uint64_t start, uint64_t size)
{
    return pc_smap_in_zone(machine, start) ||
           (start < machine->zone && end_of(start, size) > machine->zone);
}

static bool meets_image(const struct pc_smap_machine *machine, uint64_t start, uint64_t size)
{
    for (size_t i = 0; i < PC_COUNT(machine->images); i++)
        if (start < machine->images[i].end && end_of(start, size) > machine->images[i].start)
            return true;
    return false;
}

/* Takes a range out of the page tables before it changes. False if it must not change. */
static bool prepare_change(struct pc_smap_machine *machine, uint64_t start, uint64_t size)
{
    if (meets_zone(machine, start, size) || meets_image(machine, start, size))
        return false;
    pc_smap_clear(machine, start, end_of(start, size));
    return true;
}

static void record(struct pc_smap_machine *machine, uint64_t start, uint64_t size, int protection,
                   bool starts_file)
{
    pc_smap_clear(machine, start, end_of(start, size));
    pc_smap_set_range(machine, (struct pc_smap_range){start, end_of(start, size),
                                                      protection & ACCESS, starts_file});
}

static bool file_starts_at(const struct pc_smap_machine *machine, uint64_t address)
{
    const struct pc_smap_range *range = pc_smap_range_at(machine, address);

    return range != NULL && range->start == address && range->starts_file;
}

static long call(long number, const uint64_t *arguments)
{
    return PC_SYSCALL(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                      arguments[5]);
}

static long remap(struct pc_smap_machine *machine, const uint64_t *arguments)
{
    const struct pc_smap_range *range = pc_smap_range_at(machine, arguments[0]);
    const int protection = range != NULL ? range->protection : PROT_NONE;
    const bool starts_file = file_starts_at(machine, arguments[0]);

    if (!prepare_change(machine, arguments[0], arguments[1]) ||
        (arguments[3] & MREMAP_FIXED && !prepare_change(machine, arguments[4], arguments[2])))
        return -EPERM;

    long result = call(SYS_mremap, arguments);
    if (result >= 0 && !(arguments[3] & MREMAP_DONTUNMAP))
        record(machine, arguments[0], arguments[1], PROT_NONE, false);
    if (result >= 0)
        record(machine, result, arguments[2], protection, starts_file);
    return result;
}

/* A virtual CPU is one. The program could get its descriptor over a socket, and map its state. */
static bool is_kernel_object(uint64_t file)
{
    struct statfs system = {0};

    return PC_SYSCALL(SYS_fstatfs, file, &system) == 0 && system.f_type == ANON_INODE_FS_MAGIC;
}

static long change(struct pc_smap_machine *machine, long number, uint64_t *arguments)
{
    const bool is_new = number == SYS_mmap;

    if (number == SYS_mremap)
        return remap(machine, arguments);
    if (is_new && !(arguments[3] & MAP_ANONYMOUS) && is_kernel_object(arguments[4]))
        return -ENODEV;
    if ((!is_new || arguments[3] & MAP_FIXED) &&
        !prepare_change(machine, arguments[0], arguments[1]))
        return -EPERM;
    if (arguments[2] & ACCESS)
        arguments[2] |= PROT_READ; /* which KVM needs for any access */

    long result = call(number, arguments);
    if (result >= 0)
        record(machine, is_new ? (uint64_t)result : arguments[0], arguments[1],
               number == SYS_munmap ? PROT_NONE : (int)arguments[2],
               is_new ? !(arguments[3] & MAP_ANONYMOUS) && arguments[5] == 0
                      : file_starts_at(machine, arguments[0]));
    return result;
}

/* A full list still allows a munmap that splits no range, and an mprotect of a whole one. */
static bool has_room(const struct pc_smap_machine *machine, long number, const uint64_t *arguments)
{
    if (machine->range_count + 4 <= PC_SMAP_MAX_RANGES)
        return true;

    const uint64_t start = arguments[0], end = end_of(start, arguments[1]);
    const struct pc_smap_range *range = pc_smap_range_at(machine, start);
    if (number == SYS_munmap)
        return range == NULL || range->start == start || range->end <= end;
    return number == SYS_mprotect && range != NULL && range->start == start && range->end == end;
}

/* mmap, munmap, mprotect and mremap. */
long pc_smap_change_mapping(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    struct pc_smap_machine *machine = thread->machine;

    pc_smap_lock(machine);
    long result =
        has_room(machine, number, arguments) ? change(machine, number, arguments) : -ENOMEM;
    pc_smap_unlock(machine);
    return result;
}

long pc_smap_brk(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    struct pc_smap_machine *machine = thread->machine;

    pc_smap_lock(machine);
    const uint64_t old = end_of(machine->heap_end, 0);
    machine->heap_end = call(number, arguments);

    const uint64_t new = end_of(machine->heap_end, 0);
    if (machine->range_count + 2 <= PC_SMAP_MAX_RANGES)
        record(machine, old < new ? old : new, old < new ? new - old : old - new,
               old < new ? PROT_READ | PROT_WRITE : PROT_NONE, false);
    const long result = (long)machine->heap_end;
    pc_smap_unlock(machine);
    return result;
}

static bool is_whole_region(const struct pc_smap_machine *machine, uint64_t start, uint64_t size)
{
    for (size_t slot = 1; slot < PC_SMAP_SLOTS; slot++)
        if (machine->regions[slot].base == start && machine->regions[slot].span == size)
            return size != 0;
    return false;
}

/* madvise, mlock and the other calls on a range. A region may only be made more secret. */
long pc_smap_advise(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    const uint64_t start = thread->regs.rdi;

    if (number == SYS_shmat)
        return arguments[2] & SHM_REMAP ? -EINVAL : pc_smap_syscall(number, arguments);
    /* MADV_DONTNEED would undo the relocations, and MADV_DONTFORK leave a child a gap to fill. */
    if (number == SYS_madvise && (uint32_t)arguments[2] > MADV_WILLNEED &&
        meets_image(thread->machine, start, arguments[1]))
        return -EPERM;
    if (meets_zone(thread->machine, start, arguments[1])) {
        if (!is_whole_region(thread->machine, start, arguments[1]) ||
            !(number == SYS_mlock2 || number == SYS_mlock ||
              (number == SYS_madvise && arguments[2] == MADV_DONTDUMP)))
            return -EPERM;
        arguments[0] = start;
    }
    return pc_smap_syscall(number, arguments);
}
