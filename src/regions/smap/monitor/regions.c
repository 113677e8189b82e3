/*
 * Regions, and who may reach what in the zone. As in SEIMI, one entry of the top table decides for
 * all the pages below it, and each thread has a top table of its own:
 *
 *     the region with the flag   user, so SMAP closes it while AC is clear
 *     any other region           supervisor while the thread has it open, or else absent
 *     a view                     supervisor and read-only, over the region's own lower tables
 */
#include "regions/smap/monitor/monitor.h"

static unsigned slot_of(const struct pc_smap_machine *machine, uint64_t address)
{
    return (unsigned)((address - machine->zone) / PC_SMAP_SLOT_SIZE);
}

static unsigned slots_for(uint64_t span)
{
    return (unsigned)((span + 2 * PC_SMAP_GUARD + PC_SMAP_SLOT_SIZE - 1) / PC_SMAP_SLOT_SIZE);
}

static uint32_t bit_of(const struct pc_smap_machine *machine, const struct pc_smap_region *region)
{
    return 1U << slot_of(machine, region->base);
}

static bool is_open(const struct pc_smap_thread *thread, const struct pc_smap_region *region)
{
    return region->has_flag ? thread->regs.rflags & PC_SMAP_ACCESS_FLAG
                            : thread->open & bit_of(thread->machine, region);
}

/* Where the bytes lie that the thread may use at this address of the zone, or 0. */
static uint64_t resolve(const struct pc_smap_thread *thread, uint64_t address, bool writes)
{
    const struct pc_smap_region *region =
        &thread->machine->regions[slot_of(thread->machine, address)];

    if (address - region->base < region->span)
        return is_open(thread, region) ? address : 0;
    if (!writes && address - region->view_offset - region->base < region->span)
        return address - region->view_offset;
    return 0;
}

/* A refused address keeps its low half, since it may be an int with stale bits above it. */
uint64_t pc_smap_vet(struct pc_smap_thread *thread, uint64_t address, bool writes)
{
    if (!pc_smap_in_zone(thread->machine, address))
        return address;

    /* A call can sleep past the region's end, and must not wake to a new one in the same place. */
    const uint64_t resolved = resolve(thread, address, writes);
    if (resolved != 0) {
        thread->slots_in_use |= 1U << slot_of(thread->machine, resolved);
        if (resolve(thread, address, writes) == resolved)
            return resolved;
    }
    return thread->machine->zone + (uint32_t)address;
}

long pc_smap_read(struct pc_smap_thread *thread, void *to, uint64_t from, size_t size)
{
    return pc_smap_copy(to, (const void *)pc_smap_vet(thread, from, false), size);
}

long pc_smap_write(struct pc_smap_thread *thread, uint64_t to, const void *from, size_t size)
{
    return pc_smap_copy((void *)pc_smap_vet(thread, to, true), from, size);
}

bool pc_smap_map_region(struct pc_smap_thread *thread, uint64_t address, bool writes)
{
    struct pc_smap_machine *machine = thread->machine;
    const struct pc_smap_region *region = &machine->regions[slot_of(machine, address)];
    const uint64_t data = resolve(thread, address, writes);
    char byte;

    if (data == 0 || pc_smap_copy(&byte, (void *)data, 1) != 0)
        return false;
    pc_smap_fill(machine, machine->roots[0], data, region->base, region->base + region->span,
                 PC_SMAP_USER | PC_SMAP_WRITABLE | PC_SMAP_NO_EXECUTE);

    uint64_t withheld = data != address    ? PC_SMAP_USER | PC_SMAP_WRITABLE
                        : region->has_flag ? 0
                                           : PC_SMAP_USER;
    thread->root[address / PC_SMAP_SLOT_SIZE] =
        machine->roots[0][data / PC_SMAP_SLOT_SIZE] & ~withheld;
    return true;
}

/*
 * The caller works out `open` under the lock, since destroy() edits every thread's rights. Opening
 * also maps, where the tables exist, to spare a fault.
 */
void pc_smap_set_open_and_unlock(struct pc_smap_thread *thread, uint32_t open)
{
    struct pc_smap_machine *machine = thread->machine;
    const size_t first = machine->zone / PC_SMAP_SLOT_SIZE;
    const uint32_t changes = open ^ thread->open;

    thread->open = open;
    for (unsigned slot = 1; changes != 0 && slot < PC_SMAP_SLOTS; slot++) {
        const struct pc_smap_region *region = &machine->regions[slot];

        if (region->span == 0 || region->has_flag || !(changes & bit_of(machine, region)) ||
            slot >= slot_of(machine, region->base) + slots_for(region->span))
            continue;
        thread->root[first + slot] =
            is_open(thread, region) ? machine->roots[0][first + slot] & ~PC_SMAP_USER : 0;
    }
    pc_smap_unlock(machine);
    if (changes & ~open)
        pc_smap_flush_tlb(thread);
}

static uint32_t slots_in_use(const struct pc_smap_machine *machine)
{
    uint32_t slots = 0;

    for (unsigned i = 0; i < machine->thread_count; i++)
        if (pc_smap_thread_at(machine, i)->is_taken)
            slots |= pc_smap_thread_at(machine, i)->slots_in_use;
    return slots;
}

static long create(struct pc_smap_thread *thread, uint64_t span, bool is_readable)
{
    struct pc_smap_machine *machine = thread->machine;
    const unsigned needed = slots_for(span) * (is_readable ? 2 : 1);
    const uint32_t in_use = slots_in_use(machine);
    unsigned first = 1, after = 1;
    bool flag_is_free = true;

    for (; after < PC_SMAP_SLOTS && after - first < needed; after++)
        if (machine->regions[after].span != 0 || in_use >> after & 1)
            first = after + 1;
    if (span == 0 || span > PC_SMAP_ZONE_SIZE || after - first < needed)
        return -ENOSPC;
    for (unsigned slot = 1; slot < PC_SMAP_SLOTS; slot++)
        flag_is_free &= !machine->regions[slot].has_flag;

    const struct pc_smap_region region = {machine->zone + first * PC_SMAP_SLOT_SIZE + PC_SMAP_GUARD,
                                          span, is_readable ? needed / 2 * PC_SMAP_SLOT_SIZE : 0,
                                          flag_is_free};
    long err = PC_SYSCALL(SYS_mprotect, region.base, span, PROT_READ | PROT_WRITE);
    if (err != 0)
        return err;
    if (is_readable)
        PC_SYSCALL(SYS_madvise, region.base, span, MADV_DODUMP);
    for (unsigned slot = first; slot < after; slot++)
        machine->regions[slot] = region;
    return (long)region.base | (region.has_flag ? PC_SMAP_HAS_FLAG : 0);
}

static long discard(struct pc_smap_machine *machine, const struct pc_smap_region *region)
{
    pc_smap_clear(machine, region->base, region->base + region->span);

    long result = PC_SYSCALL(SYS_mmap, region->base, region->span, PROT_NONE,
                             PC_SMAP_ANONYMOUS | MAP_FIXED, -1);
    PC_SYSCALL(SYS_madvise, region->base, region->span, MADV_DONTDUMP);
    return result < 0 ? result : 0;
}

static void forget_rights(struct pc_smap_thread *thread, const struct pc_smap_region *region)
{
    const uint32_t bit = bit_of(thread->machine, region);

    thread->open &= ~bit;
    for (size_t i = 0; i < PC_SMAP_MAX_FRAMES; i++) {
        thread->frames[i].open &= ~bit;
        thread->frames[i].flag &= !region->has_flag;
    }
}

/* The slots' next owner may be of another kind, so no thread keeps an entry for them. */
static long destroy(struct pc_smap_thread *thread, struct pc_smap_region region)
{
    struct pc_smap_machine *machine = thread->machine;

    long err = discard(machine, &region);
    if (err != 0)
        return err;
    for (unsigned slot = 1; slot < PC_SMAP_SLOTS; slot++) {
        if (machine->regions[slot].base != region.base)
            continue;
        machine->regions[slot] = (struct pc_smap_region){0};
        for (unsigned i = 0; i < machine->thread_count; i++)
            pc_smap_thread_at(machine, i)->root[machine->zone / PC_SMAP_SLOT_SIZE + slot] = 0;
    }
    for (unsigned i = 0; i < machine->thread_count; i++)
        forget_rights(pc_smap_thread_at(machine, i), &region);
    if (region.has_flag)
        thread->regs.rflags &= ~PC_SMAP_ACCESS_FLAG;
    pc_smap_flush_all_tlbs(machine);
    return 0;
}

static long switch_region(struct pc_smap_thread *thread, const struct pc_smap_region *region,
                          bool open)
{
    pc_smap_lock(thread->machine);
    const uint32_t bit = region->span != 0 ? bit_of(thread->machine, region) : 0;
    const bool was_open = thread->open & bit;

    pc_smap_set_open_and_unlock(thread, open ? thread->open | bit : thread->open & ~bit);
    return was_open;
}

/* `arguments` are a request and its two operands, not vetted. */
long pc_smap_serve(struct pc_smap_thread *thread, const uint64_t *arguments)
{
    struct pc_smap_machine *machine = thread->machine;
    const uint64_t request = arguments[0], base = arguments[1];
    const struct pc_smap_region *region =
        &machine->regions[pc_smap_in_zone(machine, base) ? slot_of(machine, base) : 0];

    if (request == PC_SMAP_COUNT_EXITS)
        return (long)thread->exits;
    if (request != PC_SMAP_CREATE && (region->span == 0 || region->base != base))
        return -EINVAL;
    if (request == PC_SMAP_VIEW_OFFSET)
        return (long)region->view_offset;
    if (request == PC_SMAP_SWITCH)
        return switch_region(thread, region, arguments[2]);

    pc_smap_lock(machine);
    long result = request == PC_SMAP_CREATE    ? create(thread, arguments[1], arguments[2])
                  : request == PC_SMAP_DISCARD ? discard(machine, region)
                  : request == PC_SMAP_DESTROY ? destroy(thread, *region)
                                               : -EINVAL;
    pc_smap_unlock(machine);
    return result;
}
