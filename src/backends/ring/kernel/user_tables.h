/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * With page-table isolation a process has two top-level page tables: one for the kernel, and one
 * for all other rings. The module changes four entries of the second, for the area (the vault's
 * memory and the lanes' windows), the gate area, the LDT and the IDT. So the kernel cannot be made
 * to copy from a vault, and neither fork nor modify_ldt ever sees a gate.
 */
#pragma once

#include "layout.h"
#include "pages.h"

#define PC_VAULT_TABLES 4 /* each maps 1 GiB of a vault's addresses */

struct pc_user_tables {
    struct mm_struct *mm; /* NULL unless the tables are installed */
    struct pc_page_pool pool;
    u64 *area_table, *gate_table, *ldt_table; /* each is linked from the user top-level table */
    u64 *records_entry;                       /* links the table that maps PC_AT_LANES */
    u64 *ldt;
    struct pc_open_lanes *open_lanes;
    u64 displaced_ldt, displaced_entry_area; /* the kernel's own top-level entries */
};

/* The caller of these three holds the mmap lock. */
int pc_user_tables_build(struct pc_user_tables *tables, struct vm_area_struct *area);
void pc_user_tables_install(struct pc_user_tables *tables, struct mm_struct *mm);
void pc_user_tables_release(struct pc_user_tables *tables);

/* Maps the frames and windows of a vault's lanes for the program. NULL unmaps them. */
void pc_user_tables_map_windows(struct pc_user_tables *tables, unsigned int slot,
                                const u64 *window_table);

/* Maps a vault for rings 1 and 2, or with NULL none. All its lanes start closed. */
void pc_user_tables_select(struct pc_user_tables *tables, u64 *const *memory_tables,
                           const u64 *record_table, u32 first_id);

/* Lets the enter gate into that vault's first `count` lanes. Does nothing if `tables` is NULL. */
void pc_user_tables_open_lanes(struct pc_user_tables *tables, u32 count);

/* Interrupts each CPU of the process out of rings 1 and 2, and flushes its TLB. Takes NULL too. */
void pc_user_tables_sync(struct pc_user_tables *tables);
