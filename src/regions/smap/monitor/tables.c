/*
 * The page tables that all threads share below the top level. An address means the same in the
 * machine as outside it, and the kernel's own permissions apply as well, through KVM.
 *
 * No table is ever freed, so a CPU's cached pointer to one stays good. Entries are cleared before
 * the kernel changes their pages, and that change makes KVM flush every TLB.
 */
#include "regions/smap/monitor/monitor.h"

#define TOP_SHIFT  39
#define PAGE_SHIFT 12
#define LEVEL_BITS 9
#define GROWTH     64 /* pages */

void *pc_smap_new_page(struct pc_smap_machine *machine)
{
    uint64_t page = machine->zone + PC_SMAP_AT_TABLES + machine->table_count * PC_SMAP_PAGE;

    if (machine->table_count == PC_SMAP_MAX_TABLES ||
        (machine->table_count % GROWTH == 0 &&
         PC_SYSCALL(SYS_mprotect, page, GROWTH * PC_SMAP_PAGE, PROT_READ | PROT_WRITE) != 0))
        PC_SMAP_GIVE_UP("no memory for more page tables");
    machine->table_count++;
    return (void *)page;
}

/* The top entry and the last decide on access, so those between allow everything. */
uint64_t *pc_smap_entry(struct pc_smap_machine *machine, uint64_t *root, uint64_t address)
{
    uint64_t *table = root;

    for (int shift = TOP_SHIFT; shift > PAGE_SHIFT; shift -= LEVEL_BITS) {
        uint64_t *entry = &table[(address >> shift) % 512];

        if (*entry == 0)
            *entry = pc_smap_physical(machine, (uint64_t)pc_smap_new_page(machine)) |
                     PC_SMAP_PRESENT | PC_SMAP_WRITABLE | PC_SMAP_USER;
        table = pc_smap_virtual(machine, *entry);
    }
    return &table[(address >> PAGE_SHIFT) % 512];
}

/* Maps the page of `address`, and those of [start, end) that share its table and have no entry. */
void pc_smap_fill(struct pc_smap_machine *machine, uint64_t *root, uint64_t address, uint64_t start,
                  uint64_t end, uint64_t bits)
{
    const uint64_t first = address & -(512 * PC_SMAP_PAGE);
    const uint64_t physical = pc_smap_physical(machine, first);
    volatile uint64_t *table = pc_smap_entry(machine, root, first);

    for (size_t i = 0; i < 512; i++) {
        uint64_t page = first + i * PC_SMAP_PAGE;

        if (page >= start && page < end && (table[i] == 0 || address - page < PC_SMAP_PAGE))
            table[i] = (physical + i * PC_SMAP_PAGE) | bits | PC_SMAP_PRESENT;
    }
}

/* Gives the bits of all the entries that it cleared. */
static uint64_t clear_in(struct pc_smap_machine *machine, volatile uint64_t *table, int shift,
                         uint64_t start, uint64_t end)
{
    uint64_t cleared = 0;

    for (uint64_t next; start < end; start = next) {
        volatile uint64_t *entry = &table[(start >> shift) % 512];

        next = ((start >> shift) + 1) << shift;
        if (*entry == 0)
            continue;
        if (shift > PAGE_SHIFT) {
            cleared |= clear_in(machine, pc_smap_virtual(machine, *entry), shift - LEVEL_BITS,
                                start, next < end ? next : end);
        } else {
            cleared |= *entry;
            *entry = 0;
        }
    }
    return cleared;
}

void pc_smap_clear(struct pc_smap_machine *machine, uint64_t start, uint64_t end)
{
    uint64_t cleared = clear_in(machine, machine->roots[0], TOP_SHIFT, start, end);

    cleared |= clear_in(machine, machine->roots[1], TOP_SHIFT, start, end);
    /* A copy of a page of code outlives the original, so nothing else would flush it. */
    if (cleared & PC_SMAP_IS_COPY)
        pc_smap_flush_all_tlbs(machine);
}
