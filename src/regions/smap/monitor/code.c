/*
 * Confines unpatched code: a page that may hold a popf that flags.c cannot replace. Such a page is
 * executable only in a second set of tables. While a thread uses those, a closed region is left out
 * of them, so setting the AC flag opens nothing. A page with a switch (stac or clac) is executable
 * only in the first set, and all other code in both. So only a change between those two kinds of
 * page costs an exit.
 */
#include "regions/smap/monitor/monitor.h"

#define SWITCH_SIZE 3

/* clac is 0f 01 ca, and stac 0f 01 cb. One that crosses into the next page counts for this one. */
static bool has_switch(uint64_t page)
{
    uint8_t bytes[PC_SMAP_PAGE + SWITCH_SIZE - 1];

    bytes[PC_SMAP_PAGE] = bytes[PC_SMAP_PAGE + 1] = 0;
    if (pc_smap_copy(bytes, (void *)page, PC_SMAP_PAGE) != 0)
        return false;
    if (bytes[PC_SMAP_PAGE - 1] == 0x0f || bytes[PC_SMAP_PAGE - 2] == 0x0f)
        (void)pc_smap_copy(bytes + PC_SMAP_PAGE, (void *)(page + PC_SMAP_PAGE), SWITCH_SIZE - 1);
    for (size_t at = 0; at < PC_SMAP_PAGE; at++)
        if (bytes[at] == 0x0f && bytes[at + 1] == 0x01 && (bytes[at + 2] & ~1) == 0xca)
            return true;
    return false;
}

static void change_tables(struct pc_smap_thread *thread)
{
    thread->on_second_tables = !thread->on_second_tables;
    for (uint64_t slot = 0; slot * PC_SMAP_SLOT_SIZE < PC_SMAP_USER_END; slot++)
        if (!pc_smap_in_zone(thread->machine, slot * PC_SMAP_SLOT_SIZE))
            thread->root[slot] = pc_smap_shared_root(thread)[slot] & ~PC_SMAP_USER;
    pc_smap_flush_tlb(thread);
}

/* An instruction that lies across two pages needs both in one set of tables. */
static bool lies_across_a_switch(const struct pc_smap_thread *thread, uint64_t page)
{
    const uint64_t rip = thread->regs.rip, first = rip & -PC_SMAP_PAGE;
    const size_t room = first + PC_SMAP_PAGE - rip;
    uint8_t bytes[PC_SMAP_LONGEST_INSTRUCTION];

    return room < sizeof bytes && pc_smap_copy(bytes, (void *)rip, room) == 0 &&
           pc_smap_decode(&thread->machine->decoder, bytes, room, &(bool){false}) == 0 &&
           has_switch(page == first ? first + PC_SMAP_PAGE : first);
}

void pc_smap_map_code(struct pc_smap_thread *thread, const struct pc_smap_range *range,
                      uint64_t page)
{
    struct pc_smap_machine *machine = thread->machine;
    const bool needs_first = has_switch(page), is_across = lies_across_a_switch(thread, page);
    bool is_unpatched;

    /* It has been decoded already. */
    if (needs_first == thread->on_second_tables && !is_across &&
        *pc_smap_entry(machine, machine->roots[!thread->on_second_tables], page) &
            PC_SMAP_IN_ONE_SET) {
        change_tables(thread);
        return;
    }

    const uint64_t to_run = pc_smap_page_to_run(machine, range, page, &is_unpatched);
    const bool needs_second = is_unpatched && !needs_first && !is_across;
    if (thread->on_second_tables ? needs_first : needs_second)
        change_tables(thread);
    *pc_smap_entry(machine, pc_smap_shared_root(thread), page) =
        pc_smap_physical(machine, to_run) | PC_SMAP_PRESENT |
        (range->protection & PROT_WRITE ? PC_SMAP_WRITABLE : 0) |
        (to_run != page ? PC_SMAP_IS_COPY : 0) |
        (needs_first || needs_second ? PC_SMAP_IN_ONE_SET : 0);
}

/* Only the region with the flag has user entries in a thread's top table. */
bool pc_smap_unmap_if_closed(struct pc_smap_thread *thread)
{
    uint64_t *slots = &thread->root[thread->machine->zone / PC_SMAP_SLOT_SIZE];
    bool was_mapped = false;

    if (!thread->on_second_tables || thread->regs.rflags & PC_SMAP_ACCESS_FLAG)
        return false;
    for (size_t i = 0; i < PC_SMAP_SLOTS; i++) {
        if (slots[i] & PC_SMAP_USER) {
            slots[i] = 0;
            was_mapped = true;
        }
    }
    if (was_mapped)
        pc_smap_flush_tlb(thread);
    return true;
}
