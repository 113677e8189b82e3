// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * With page-table isolation a process has two top-level tables, and the kernel runs on only one.
 * A seat is four entries in the other: the vault, the gate area, the LDT and the IDT. So the kernel
 * cannot be made to copy from a vault, and neither fork nor modify_ldt meets a gate.
 */
#include "seat.h"

#include "machine.h"
#include "vault.h"

#include <asm/cpu_entry_area.h>
#include <asm/mmu_context.h>
#include <asm/tlbflush.h>
#include <linux/slab.h>

#define LDT_BYTES (LDT_ENTRIES * LDT_ENTRY_SIZE)

/* Flat, present, and marked as accessed, since the table is read-only. */
#define SEGMENT(flags, ring) GDT_ENTRY((flags) | (ring) << 5, 0, 0xfffff)
#define CODE_64              0xa09b
#define CODE_32              0xc09b
#define DATA_32              0xc093
#define CALL_GATE            0x8c

static u64 *user_entry(struct mm_struct *mm, u64 address)
{
    return (u64 *)mm->pgd + PTRS_PER_PGD + pgd_index(address);
}

static void flush_this_cpu(void *unused)
{
    __flush_tlb_all();
}

/* A CPU that is not running the process sees the new generation before it next does. */
static void sync_cpus(struct pc_seat *seat)
{
    if (!seat->mm)
        return;
    atomic64_inc_return(&seat->mm->context.tlb_gen); /* also a full barrier */
    on_each_cpu_mask(mm_cpumask(seat->mm), flush_this_cpu, NULL, true);
}

static void set_gate(u64 *ldt, u16 selector, u64 offset)
{
    u64 target = PC_GATE_AREA + offset;
    u64 type = CALL_GATE | (selector & SEGMENT_RPL_MASK) << 5;

    ldt[selector / 8] =
        (target & 0xffff) | PC_GATE_CS << 16 | type << 40 | (target & 0xffff0000) << 32;
    ldt[selector / 8 + 1] = target >> 32;
}

/* The kernel's LDT moves between two places and may grow. Every byte of both must be mapped. */
static int build_ldt(struct pc_seat *seat)
{
    void *empty = pc_pool_page(&seat->pool);
    int err = 0;

    seat->ldt = pc_pool_page(&seat->pool);
    if (!seat->ldt)
        return -ENOMEM;
    seat->ldt[PC_GATE_CS / 8] = SEGMENT(CODE_64, 1);
    seat->ldt[PC_VAULT_CS / 8] = SEGMENT(CODE_32, 2);
    seat->ldt[PC_VAULT_SS / 8] = SEGMENT(DATA_32, 2);
    set_gate(seat->ldt, PC_RING_ENTER_GATE, PC_AT_ENTER);
    set_gate(seat->ldt, PC_RING_EXIT_GATE, PC_AT_EXIT);
    for (u64 at = 0; at < 2 * LDT_BYTES && !err; at += PAGE_SIZE)
        err = pc_table_map(&seat->pool, seat->ldt_table, PC_LEVEL_PUD, LDT_BASE_ADDR + at,
                           at % LDT_BYTES ? empty : seat->ldt, PC_PAGE_READ_ONLY);
    return err;
}

static int map_in_gate_area(struct pc_seat *seat, u64 offset, const void *page, u64 flags)
{
    return pc_table_map(&seat->pool, seat->gate_table, PC_LEVEL_PUD, PC_GATE_AREA + offset, page,
                        flags);
}

static int build_cpu_records(struct pc_seat *seat)
{
    const unsigned int per_page = PAGE_SIZE / sizeof(struct pc_cpu_record);

    for (unsigned int first = 0; first < nr_cpu_ids; first += per_page) {
        struct pc_cpu_record *records = pc_pool_page(&seat->pool);

        if (map_in_gate_area(seat, PC_AT_CPUS + first * sizeof(*records), records,
                             PC_PAGE_WRITABLE))
            return -ENOMEM;
        for (unsigned int cpu = first; cpu < min(first + per_page, nr_cpu_ids); cpu++)
            if (cpu_possible(cpu))
                records[cpu - first].entry_stack = (u64)(cpu_entry_stack(cpu) + 1);
    }
    return 0;
}

static int build_gate_area(struct pc_seat *seat)
{
    for (u64 at = 0; at < PC_AT_DOOR; at += PAGE_SIZE)
        if (map_in_gate_area(seat, at, pc_machine.gate_pages[PFN_DOWN(at)],
                             at < PC_AT_HANDLERS ? PC_PAGE_CODE : PC_PAGE_READ_ONLY))
            return -ENOMEM;
    seat->door = pc_pool_page(&seat->pool);
    seat->lanes_entry = pc_table_entry(&seat->pool, seat->gate_table, PC_LEVEL_PUD, PC_LEVEL_PMD,
                                       PC_GATE_AREA + PC_AT_LANES);
    if (!seat->lanes_entry)
        return -ENOMEM;
    return map_in_gate_area(seat, PC_AT_DOOR, seat->door, PC_PAGE_READ_ONLY)
               ?: build_cpu_records(seat);
}

static int build_tables(struct pc_seat *seat)
{
    seat->area_table = pc_pool_page(&seat->pool);
    seat->gate_table = pc_pool_page(&seat->pool);
    seat->ldt_table = pc_pool_page(&seat->pool);
    if (seat->area_table && seat->gate_table && seat->ldt_table && !build_gate_area(seat) &&
        !build_ldt(seat))
        return 0;
    pc_pool_release(&seat->pool);
    return -ENOMEM;
}

/* The kernel loads LDTR for each thread of a process that has an LDT. We supply what it finds. */
static int check_ldt(struct mm_struct *mm)
{
    const struct ldt_struct *ldt;
    int err = 0;

    mutex_lock(&mm->context.lock);
    ldt = mm->context.ldt;
    if (!ldt || ldt->nr_entries < PC_RING_LDT_ENTRIES)
        err = -ENXIO;
    else if (memchr_inv(ldt->entries, 0, ldt->nr_entries * LDT_ENTRY_SIZE))
        err = -ENOTEMPTY;
    mutex_unlock(&mm->context.lock);
    return err;
}

static void show_windows(struct pc_seat *seat, unsigned int slot, const struct pc_vault *vault)
{
    u64 address = PC_RING_SLOTS_START + (u64)slot * PC_RING_SLOT_SIZE;

    WRITE_ONCE(seat->area_table[pc_table_index(address, PC_LEVEL_PUD)],
               vault ? pc_table_link(vault->window_table) : 0);
}

/*
 * Each step is safe only once every CPU has the one before: the stubs, then the IDT that leads to
 * them, then the gates. The kernel writes the first top-level entry only when it makes or frees
 * the table under it. The fault that brought us here has made it, and the area keeps it.
 */
static void install(struct pc_seat *seat, struct mm_struct *mm)
{
    seat->mm = mm;
    for (unsigned int slot = 0; slot < PC_RING_SLOTS; slot++)
        show_windows(seat, slot, seat->vaults[slot]);
    WRITE_ONCE(*user_entry(mm, 0), pc_table_link(seat->area_table));
    WRITE_ONCE(*user_entry(mm, PC_GATE_AREA), pc_table_link(seat->gate_table) & ~_PAGE_USER);
    sync_cpus(seat);
    seat->displaced_entry_area =
        xchg(user_entry(mm, CPU_ENTRY_AREA_RO_IDT), pc_machine.entry_area & ~_PAGE_USER);
    sync_cpus(seat);
    seat->displaced_ldt =
        xchg(user_entry(mm, LDT_BASE_ADDR), pc_table_link(seat->ldt_table) & ~_PAGE_USER);
    sync_cpus(seat);
}

/* The reverse. The gates go before the segments, to which a stub may be about to return. */
static void uninstall(struct pc_seat *seat)
{
    struct mm_struct *mm = seat->mm;

    WRITE_ONCE(seat->ldt[PC_RING_ENTER_GATE / 8], 0);
    sync_cpus(seat);
    WRITE_ONCE(*user_entry(mm, LDT_BASE_ADDR), seat->displaced_ldt);
    WRITE_ONCE(*user_entry(mm, CPU_ENTRY_AREA_RO_IDT), seat->displaced_entry_area);
    sync_cpus(seat);
    WRITE_ONCE(*user_entry(mm, PC_GATE_AREA), 0);
    spin_lock(&mm->page_table_lock);
    WRITE_ONCE(*user_entry(mm, 0), pgd_val(mm->pgd[0]) & ~_PAGE_NX);
    spin_unlock(&mm->page_table_lock);
    sync_cpus(seat);
    seat->mm = NULL;
}

int pc_seat_attach(struct pc_seat *seat, struct vm_area_struct *area)
{
    struct mm_struct *mm = area->vm_mm;
    int err = 0;

    mutex_lock(&seat->lock);
    if (!seat->mm) {
        if (find_vma(mm, 0) != area || pgd_none(mm->pgd[0]) || *user_entry(mm, PC_GATE_AREA))
            err = -EADDRINUSE;
        err = err ?: check_ldt(mm) ?: build_tables(seat);
        if (!err)
            install(seat, mm);
    }
    mutex_unlock(&seat->lock);
    return err;
}

struct pc_seat *pc_seat_new(void)
{
    struct pc_seat *seat = kzalloc(sizeof(*seat), GFP_KERNEL_ACCOUNT);

    if (seat) {
        kref_init(&seat->references);
        mutex_init(&seat->lock);
        pc_pool_init(&seat->pool, PC_GFP_TRY);
    }
    return seat;
}

static void free_seat(struct kref *references)
{
    kfree(container_of(references, struct pc_seat, references));
}

void pc_seat_put(struct pc_seat *seat)
{
    kref_put(&seat->references, free_seat);
}

void pc_seat_close(struct pc_seat *seat)
{
    mutex_lock(&seat->lock);
    for (unsigned int slot = 0; slot < PC_RING_SLOTS; slot++)
        if (seat->vaults[slot])
            pc_seat_remove(seat, seat->vaults[slot]);
    if (seat->mm)
        uninstall(seat);
    pc_pool_release(&seat->pool);
    mutex_unlock(&seat->lock);
}

long pc_seat_add(struct pc_seat *seat, struct pc_vault *vault)
{
    static atomic_t serial;

    for (unsigned int slot = 0; slot < PC_RING_SLOTS && seat->mm; slot++) {
        if (seat->vaults[slot])
            continue;
        /* A child that inherited an id without its vault must not meet it again. */
        vault->id =
            ((u32)atomic_inc_return(&serial) % (S32_MAX / PC_RING_SLOTS - 1) + 1) * PC_RING_SLOTS +
            slot;
        vault->seat = seat;
        seat->vaults[slot] = vault;
        show_windows(seat, slot, vault);
        return vault->id;
    }
    pc_vault_put(vault);
    return -EMFILE;
}

static void unseat(struct pc_seat *seat, struct pc_vault *vault)
{
    if (seat->selected == vault)
        pc_seat_select(seat, NULL);
    if (seat->mm)
        show_windows(seat, PC_RING_SLOT_OF(vault->id), NULL);
    sync_cpus(seat);
    seat->vaults[PC_RING_SLOT_OF(vault->id)] = NULL;
    vault->seat = NULL;
    vault->heir = NULL;
}

void pc_seat_remove(struct pc_seat *seat, struct pc_vault *vault)
{
    unseat(seat, vault);
    pc_vault_end(vault, PC_RING_STOPPED);
    pc_vault_put(vault);
}

void pc_seat_bequeath(struct pc_seat *parent, struct pc_seat *child)
{
    mutex_lock(&parent->lock);
    for (unsigned int slot = 0; slot < PC_RING_SLOTS; slot++) {
        struct pc_vault *vault = parent->vaults[slot];

        /* A thread that sleeps in a service would wake up holding the wrong seat's lock. */
        if (!vault || vault->heir != current || kref_read(&vault->references) != 1)
            continue;
        unseat(parent, vault);
        vault->seat = child;
        child->vaults[slot] = vault;
    }
    mutex_unlock(&parent->lock);
}

struct pc_vault *pc_seat_find(struct pc_seat *seat, unsigned long id)
{
    struct pc_vault *vault = seat->vaults[PC_RING_SLOT_OF(id)];

    return vault && vault->id == id ? vault : NULL;
}

void pc_seat_select(struct pc_seat *seat, struct pc_vault *vault)
{
    if (seat->selected == vault)
        return;
    WRITE_ONCE(seat->door->lanes, 0);
    sync_cpus(seat);
    for (unsigned int i = 0; i < PC_VAULT_TABLES; i++)
        WRITE_ONCE(seat->area_table[i],
                   vault ? pc_table_link(vault->memory.tables[i]) & ~_PAGE_USER : 0);
    WRITE_ONCE(*seat->lanes_entry, vault ? pc_table_link(vault->lane_table) : 0);
    WRITE_ONCE(seat->door->first_key, vault ? PC_RING_KEY(PC_RING_SLOT_OF(vault->id), 0) : 0);
    sync_cpus(seat);
    seat->selected = vault;
    if (vault)
        pc_seat_update_door(vault);
}

static bool is_selected(const struct pc_vault *vault)
{
    return vault->seat && vault->seat->selected == vault;
}

void pc_seat_update_door(struct pc_vault *vault)
{
    u32 lanes = vault->is_alone ? 1 : vault->lane_count;

    if (is_selected(vault))
        smp_store_release(&vault->seat->door->lanes, vault->cause_of_death ? 0 : lanes);
}

void pc_seat_sync(struct pc_vault *vault)
{
    if (is_selected(vault))
        sync_cpus(vault->seat);
}
