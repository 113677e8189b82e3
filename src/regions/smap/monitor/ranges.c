/*
 * A sorted list of the accessible mappings. It alone says what may be executed, which KVM does not
 * check. For reading and writing it only saves faults: the kernel has the last word.
 */
#include "regions/smap/monitor/monitor.h"

#include <elf.h>
#include <fcntl.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's */
extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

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

struct line {
    unsigned field;
    uint64_t numbers[2];
    int protection;
};

/* A line starts "7f00-7f80 r-xp ". */
static void take_character(struct pc_smap_machine *machine, struct line *line, char each)
{
    if (each == '\n') {
        if (line->numbers[1] <= PC_SMAP_USER_END && !pc_smap_in_zone(machine, line->numbers[0]) &&
            machine->range_count + 2 <= PC_SMAP_MAX_RANGES)
            pc_smap_set_range(machine, (struct pc_smap_range){line->numbers[0], line->numbers[1],
                                                              line->protection,
                                                              !(line->protection & PROT_WRITE)});
        *line = (struct line){0};
    } else if (each == ' ' || (each == '-' && line->field == 0)) {
        line->field++;
    } else if (line->field < 2) {
        line->numbers[line->field] =
            line->numbers[line->field] << 4 | (each <= '9' ? each - '0' : each - 'a' + 10);
    } else if (line->field == 2) {
        line->protection |= each == 'r'   ? PROT_READ
                            : each == 'w' ? PROT_WRITE
                            : each == 'x' ? PROT_EXEC
                                          : 0;
    }
}

/* Linkers put all that stays writable last. */
static struct pc_smap_range find_own_image(void)
{
    const uint64_t start = (uint64_t)&__ehdr_start;
    const Elf64_Phdr *segments = (const void *)(start + __ehdr_start.e_phoff);
    uint64_t low = UINT64_MAX, high = 0;

    for (const Elf64_Phdr *each = segments; each < segments + __ehdr_start.e_phnum; each++) {
        const uint64_t end = each->p_vaddr + each->p_memsz;

        if (each->p_type == PT_LOAD && each->p_vaddr < low)
            low = each->p_vaddr;
        if (end > high &&
            (each->p_type == PT_GNU_RELRO || (each->p_type == PT_LOAD && !(each->p_flags & PF_W))))
            high = end;
    }
    return (struct pc_smap_range){.start = start, .end = start + high - low};
}

long pc_smap_read_ranges(struct pc_smap_machine *machine)
{
    long size, file = PC_SYSCALL(SYS_open, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    struct line line = {0};
    char text[2048] = "";

    if (file < 0)
        return file;
    while ((size = PC_SYSCALL(SYS_read, file, text, sizeof text)) > 0)
        for (long i = 0; i < size; i++)
            take_character(machine, &line, text[i]);
    PC_SYSCALL(SYS_close, file);
    if (size < 0)
        return size;
    machine->own_image = find_own_image();
    machine->heap_end = PC_SYSCALL(SYS_brk, 0);
    return 0;
}
