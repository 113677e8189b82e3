/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* One copy of a vault. Once it belongs to a process, every function here needs that one's lock. */
#pragma once

#include "user_tables.h"

#include <linux/kref.h>
#include <linux/wait.h>
#include <linux/xarray.h>

/* A vault maps pages between these. Its lanes' frames and windows lie above. */
#define PC_MEMORY_START 0x10000UL
#define PC_MEMORY_END   0xf0000000UL

struct pc_memory {
    struct xarray pages; /* by page number */
    unsigned long page_count;
    u64 *tables[PC_VAULT_TABLES];
    u32 search_start;
};

struct pc_vault_lane {
    struct pc_lane_record *record;
    struct file *files[PC_RING_MAX_FILES];
    u8 shared_pages; /* how many of the frame's and the window's exist */
};

struct pc_vault {
    struct kref references;
    struct pc_user_tables *selected_in; /* NULL unless the gates lead to this vault */
    u32 id;
    /* This thread's next child gets the vault. The pointer is only ever compared. */
    const struct task_struct *forking_thread;
    u32 cause_of_death; /* 0 while it lives */
    wait_queue_head_t sleepers;

    struct pc_account *account;
    struct pc_page_pool pool;
    struct pc_memory memory;
    u64 *window_table;   /* maps the lanes' frames and windows for the program */
    u64 *record_table;   /* maps the lanes' records for the gates */
    u32 windows_address; /* where the vault finds the frames and windows */
    u32 handler;         /* the vault's own function for system calls */

    bool is_exclusive; /* only lane 0 may be entered */
    u32 lane_count;
    struct pc_vault_lane lanes[PC_RING_LANES];
};

/* vault.c */
struct pc_vault *pc_vault_load(const struct pc_ring_program *program);
struct pc_vault *pc_vault_copy(struct pc_vault *source);
void pc_vault_put(struct pc_vault *vault);
void pc_vault_update_open_lanes(struct pc_vault *vault); /* tells the enter gate */
void pc_vault_end(struct pc_vault *vault, u32 cause);
int pc_vault_map_window(struct pc_vault *vault, unsigned int index, gfp_t gfp); /* and frame */
int pc_vault_add_lane(struct pc_vault *vault, u32 eip, u32 esp, u32 tls);

/* memory.c. Addresses and sizes come from the vault, and are checked there. */
long pc_memory_map(struct pc_vault *vault, u32 address, u32 size, u32 protection);
int pc_memory_unmap(struct pc_vault *vault, u32 address, u32 size);
int pc_memory_protect(struct pc_vault *vault, u32 address, u32 size, u32 protection);
int pc_memory_share(struct pc_vault *vault, u32 address, u32 size);
int pc_memory_copy(struct pc_vault *copy, struct pc_vault *source);
void pc_memory_wipe(struct pc_vault *vault);
void pc_memory_release(struct pc_vault *vault);
u64 *pc_memory_entry(struct pc_vault *vault, u32 address); /* NULL without memory */
void *pc_memory_at(struct pc_vault *vault, u32 address);   /* good to its page's end; or NULL */
int pc_memory_read(struct pc_vault *vault, u32 address, void *to, u32 size);
int pc_memory_write(struct pc_vault *vault, u32 address, const void *from, u32 size);

/* files.c */
void pc_files_drop(struct pc_vault_lane *lane);
int pc_files_replace(struct pc_vault_lane *lane, const struct pc_ring_files *files);
