/*
 * A sorted list of the accessible mappings. It alone says what may be executed, which KVM does not
 * check. For reading and writing it only saves faults: the kernel has the last word.
 */
#include "base/maps.h"
#include "regions/smap/monitor/monitor.h"

/* The first range that ends after `address`. */
static unsigned search(const struct pc_smap_machine *machine, uint64_t address)
{
    unsigned low = 0, high = machine->range_count;

    while (low < high) {
        unsigned middle = (low + high) / 2;

        if (machine->ranges[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct pc_smap_range *pc_smap_range_at(const struct pc_smap_machine *machine,
                                             uint64_t address)
{
    unsigned at = search(machine, address);

    return at < machine->range_count && machine->ranges[at].start <= address ? &machine->ranges[at]
                                                                             : NULL;
}

static bool is_constant(const struct pc_smap_range *range)
{
    return (range->protection & (PROT_READ | PROT_WRITE)) == PROT_READ;
}

struct pc_smap_range pc_smap_constants_at(const struct pc_smap_machine *machine, uint64_t address)
{
    const struct pc_smap_range *first = pc_smap_range_at(machine, address), *last = first;

    if (first == NULL || !is_constant(first))
        return (struct pc_smap_range){.start = address, .end = address};
    while (first > machine->ranges && first[-1].end == first->start && is_constant(first - 1))
        first--;
    while (last + 1 < machine->ranges + machine->range_count && last[1].start == last->end &&
           is_constant(last + 1))
        last++;
    return (struct pc_smap_range){.start = first->start, .end = last->end};
}

static void append(struct pc_smap_range *list, unsigned *count, struct pc_smap_range range)
{
    struct pc_smap_range *last = *count != 0 ? &list[*count - 1] : NULL;

    if (range.start >= range.end || range.protection == PROT_NONE)
        return;
    if (last != NULL && last->end == range.start && last->protection == range.protection &&
        !range.starts_file)
        last->end = range.end;
    else
        list[(*count)++] = range;
}

static struct pc_smap_range part_of(const struct pc_smap_range *range, uint64_t start, uint64_t end)
{
    return (struct pc_smap_range){start, end, range->protection,
                                  range->starts_file && start == range->start};
}

/* The list must have room for two more, unless the change cannot make it longer. */
void pc_smap_set_range(struct pc_smap_machine *machine, struct pc_smap_range range)
{
    struct pc_smap_range *ranges = machine->ranges, pieces[3];
    unsigned first = search(machine, range.start != 0 ? range.start - 1 : 0);
    unsigned after = first, count = 0;

    if (range.start >= range.end)
        return;
    while (after < machine->range_count && ranges[after].start <= range.end)
        after++;
    if (after > first)
        append(pieces, &count, part_of(&ranges[first], ranges[first].start, range.start));
    append(pieces, &count, range);
    if (after > first)
        append(pieces, &count, part_of(&ranges[after - 1], range.end, ranges[after - 1].end));
    memmove(&ranges[first + count], &ranges[after],
            (machine->range_count - after) * sizeof *ranges);
    memcpy(&ranges[first], pieces, count * sizeof *ranges);
    machine->range_count += count - (after - first);
}

static int add_mapping(const struct pc_maps_entry *entry, void *context)
{
    struct pc_smap_machine *machine = context;

    if (entry->end <= PC_SMAP_USER_END && !pc_smap_in_zone(machine, entry->start) &&
        machine->range_count + 2 <= PC_SMAP_MAX_RANGES)
        pc_smap_set_range(machine,
                          (struct pc_smap_range){entry->start, entry->end, entry->protection,
                                                 !(entry->protection & PROT_WRITE)});
    return 0;
}

long pc_smap_read_ranges(struct pc_smap_machine *machine)
{
    machine->heap_end = PC_SYSCALL(SYS_brk, 0);
    return pc_maps_for_each_without_libc("/proc/thread-self/maps", add_mapping, machine);
}
