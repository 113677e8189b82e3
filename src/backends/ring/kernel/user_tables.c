// SPDX-License-Identifier: MIT OR GPL-2.0
/* Builds a process's own page tables, and links them into its user top-level table. */
#include "user_tables.h"

#include "machine.h"

#include <asm/cpu_entry_area.h>
#include <asm/invpcid.h>
#include <asm/mmu_context.h>

#define LDT_BYTES (LDT_ENTRIES * LDT_ENTRY_SIZE)

/* Each segment is flat and present. It is marked as accessed, since the table is read-only. */
#define SEGMENT(flags, ring) GDT_ENTRY((flags) | (ring) << 5, 0, 0xfffff)
#define CODE_64              0xa09b
#define CODE_32              0xc09b
#define DATA_32              0xc093
#define CALL_GATE            0x8c

static u64 *user_entry(struct mm_struct *mm, u64 address)
{
    return (u64 *)mm->pgd + PTRS_PER_PGD + pgd_index(address);
}

/* Any change of CR4.PGE flushes every PCID. Interrupts are off, so nothing else writes CR4. */
static void flush_through_cr4(void)
{
    unsigned long cr4 = native_read_cr4();

    asm volatile("mov %0, %%cr4; mov %1, %%cr4" : : "r"(cr4 ^ X86_CR4_PGE), "r"(cr4) : "memory");
}

/*
 * Newer kernels keep their own flush from modules. No entry that we change is global, so without
 * PCIDs the switch to the kernel's page tables has flushed them already.
 */
static void flush_this_cpu(void *unused)
{
    if (!boot_cpu_has(X86_FEATURE_PCID))
        return;
    if (boot_cpu_has(X86_FEATURE_INVPCID))
        invpcid_flush_all_nonglobals();
    else
        flush_through_cr4();
}

/*
 * mm_cpumask() has every CPU that has the process loaded, even lazily, and perhaps more. Any other
 * CPU sees the new tlb_gen, and flushes before it next runs the process. Only broadcast flushes
 * would skip that step, and machine.c refuses them.
 */
void pc_user_tables_sync(struct pc_user_tables *tables)
{
    if (!tables || !tables->mm)
        return;
    atomic64_inc_return(&tables->mm->context.tlb_gen); /* also a full barrier */
    on_each_cpu_mask(mm_cpumask(tables->mm), flush_this_cpu, NULL, true);
}

/* Writes a call gate to ring 1. The selector's ring, and any more privileged, may call it. */
static void set_gate(u64 *ldt, u16 selector, u64 offset)
{
    u64 target = PC_GATE_AREA + offset;
    u64 type = CALL_GATE | (selector & SEGMENT_RPL_MASK) << 5;

    ldt[selector / 8] =
        (target & 0xffff) | PC_GATE_CS << 16 | type << 40 | (target & 0xffff0000) << 32;
    ldt[selector / 8 + 1] = target >> 32;
}

/* The kernel moves an LDT between two addresses, and may grow it. So ours covers all of both. */
static int build_ldt(struct pc_user_tables *tables)
{
    void *empty = pc_pool_page(&tables->pool);
    int err = 0;

    tables->ldt = pc_pool_page(&tables->pool);
    if (!tables->ldt)
        return -ENOMEM;
    tables->ldt[PC_GATE_CS / 8] = SEGMENT(CODE_64, 1);
    tables->ldt[PC_VAULT_CS / 8] = SEGMENT(CODE_32, 2);
    tables->ldt[PC_VAULT_SS / 8] = SEGMENT(DATA_32, 2);
    set_gate(tables->ldt, PC_RING_ENTER_GATE, PC_AT_ENTER);
    set_gate(tables->ldt, PC_RING_EXIT_GATE, PC_AT_EXIT);
    for (u64 at = 0; at < 2 * LDT_BYTES && !err; at += PAGE_SIZE)
        err = pc_table_map(&tables->pool, tables->ldt_table, PC_LEVEL_PUD, LDT_BASE_ADDR + at,
                           at % LDT_BYTES ? empty : tables->ldt, PC_PAGE_READ_ONLY);
    return err;
}

static int map_in_gate_area(struct pc_user_tables *tables, u64 offset, const void *page, u64 flags)
{
    return pc_table_map(&tables->pool, tables->gate_table, PC_LEVEL_PUD, PC_GATE_AREA + offset,
                        page, flags);
}

static int build_cpu_records(struct pc_user_tables *tables)
{
    const unsigned int per_page = PAGE_SIZE / sizeof(struct pc_cpu_record);

    for (unsigned int first = 0; first < nr_cpu_ids; first += per_page) {
        struct pc_cpu_record *records = pc_pool_page(&tables->pool);

        if (map_in_gate_area(tables, PC_AT_CPUS + first * sizeof(*records), records,
                             PC_PAGE_WRITABLE))
            return -ENOMEM;
        for (unsigned int cpu = first; cpu < min(first + per_page, nr_cpu_ids); cpu++)
            if (cpu_possible(cpu))
                records[cpu - first].entry_stack = (u64)(cpu_entry_stack(cpu) + 1);
    }
    return 0;
}

static int build_gate_area(struct pc_user_tables *tables)
{
    for (u64 at = 0; at < PC_AT_OPEN_LANES; at += PAGE_SIZE)
        if (map_in_gate_area(tables, at, pc_machine.gate_pages[PFN_DOWN(at)],
                             at < PC_AT_HANDLERS ? PC_PAGE_CODE : PC_PAGE_READ_ONLY))
            return -ENOMEM;
    tables->open_lanes = pc_pool_page(&tables->pool);
    tables->records_entry = pc_table_entry(&tables->pool, tables->gate_table, PC_LEVEL_PUD,
                                           PC_LEVEL_PMD, PC_GATE_AREA + PC_AT_LANES);
    if (!tables->records_entry)
        return -ENOMEM;
    return map_in_gate_area(tables, PC_AT_OPEN_LANES, tables->open_lanes, PC_PAGE_READ_ONLY)
               ?: build_cpu_records(tables);
}

static int build_tables(struct pc_user_tables *tables)
{
    tables->area_table = pc_pool_page(&tables->pool);
    tables->gate_table = pc_pool_page(&tables->pool);
    tables->ldt_table = pc_pool_page(&tables->pool);
    if (tables->area_table && tables->gate_table && tables->ldt_table && !build_gate_area(tables) &&
        !build_ldt(tables))
        return 0;
    pc_pool_release(&tables->pool);
    return -ENOMEM;
}

/*
 * The kernel loads LDTR only for a process that has an LDT. The CPU will see ours in place of that
 * one, so it must be long enough, and must hold no segment that the program would miss.
 */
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

int pc_user_tables_build(struct pc_user_tables *tables, struct vm_area_struct *area)
{
    struct mm_struct *mm = area->vm_mm;

    if (find_vma(mm, 0) != area || pgd_none(mm->pgd[0]) || *user_entry(mm, PC_GATE_AREA))
        return -EADDRINUSE;
    return check_ldt(mm) ?: build_tables(tables);
}

void pc_user_tables_map_windows(struct pc_user_tables *tables, unsigned int slot,
                                const u64 *window_table)
{
    u64 address = PC_RING_SLOTS_START + (u64)slot * PC_RING_SLOT_SIZE;

    WRITE_ONCE(tables->area_table[pc_table_index(address, PC_LEVEL_PUD)],
               window_table ? pc_table_link(window_table) : 0);
}

/*
 * Each step is safe only once every CPU has the one before: the stubs, then the IDT that leads to
 * them, then the gates. The kernel writes the first top-level entry only when it makes or frees
 * the table under it. The fault that brought us here has made it, and the area keeps it: reclaim
 * frees only last-level tables, and none in a VM_PFNMAP mapping.
 */
void pc_user_tables_install(struct pc_user_tables *tables, struct mm_struct *mm)
{
    tables->mm = mm;
    WRITE_ONCE(*user_entry(mm, 0), pc_table_link(tables->area_table));
    WRITE_ONCE(*user_entry(mm, PC_GATE_AREA), pc_table_link(tables->gate_table) & ~_PAGE_USER);
    pc_user_tables_sync(tables);
    tables->displaced_entry_area =
        xchg(user_entry(mm, CPU_ENTRY_AREA_RO_IDT), pc_machine.entry_area & ~_PAGE_USER);
    pc_user_tables_sync(tables);
    tables->displaced_ldt =
        xchg(user_entry(mm, LDT_BASE_ADDR), pc_table_link(tables->ldt_table) & ~_PAGE_USER);
    pc_user_tables_sync(tables);
}

/* The enter gate goes before the segments, since a stub may be about to return to one of them. */
static void uninstall(struct pc_user_tables *tables)
{
    struct mm_struct *mm = tables->mm;

    WRITE_ONCE(tables->ldt[PC_RING_ENTER_GATE / 8], 0);
    pc_user_tables_sync(tables);
    WRITE_ONCE(*user_entry(mm, LDT_BASE_ADDR), tables->displaced_ldt);
    WRITE_ONCE(*user_entry(mm, CPU_ENTRY_AREA_RO_IDT), tables->displaced_entry_area);
    pc_user_tables_sync(tables);
    WRITE_ONCE(*user_entry(mm, PC_GATE_AREA), 0);
    spin_lock(&mm->page_table_lock);
    WRITE_ONCE(*user_entry(mm, 0), pgd_val(mm->pgd[0]) & ~_PAGE_NX);
    spin_unlock(&mm->page_table_lock);
    pc_user_tables_sync(tables);
    tables->mm = NULL;
}

void pc_user_tables_release(struct pc_user_tables *tables)
{
    if (tables->mm)
        uninstall(tables);
    pc_pool_release(&tables->pool);
}

void pc_user_tables_select(struct pc_user_tables *tables, u64 *const *memory_tables,
                           const u64 *record_table, u32 first_id)
{
    pc_user_tables_open_lanes(tables, 0);
    pc_user_tables_sync(tables);
    for (unsigned int i = 0; i < PC_VAULT_TABLES; i++)
        WRITE_ONCE(tables->area_table[i],
                   memory_tables ? pc_table_link(memory_tables[i]) & ~_PAGE_USER : 0);
    WRITE_ONCE(*tables->records_entry, record_table ? pc_table_link(record_table) : 0);
    WRITE_ONCE(tables->open_lanes->first_id, first_id);
    pc_user_tables_sync(tables);
}

void pc_user_tables_open_lanes(struct pc_user_tables *tables, u32 count)
{
    if (tables)
        smp_store_release(&tables->open_lanes->count, count);
}
