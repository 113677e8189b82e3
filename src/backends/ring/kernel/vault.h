/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* One copy of a vault. Once it has a seat, every function here needs that seat's lock. */
#ifndef PC_VAULT_H
#define PC_VAULT_H

#include "layout.h"
#include "pages.h"

#include <linux/kref.h>
#include <linux/wait.h>
#include <linux/xarray.h>

#define PC_VAULT_TABLES 4 /* of 1 GiB each */

/* A vault maps pages between these. Its lanes' frames and windows lie above. */
#define PC_MEMORY_START 0x10000UL
#define PC_MEMORY_END   0xf0000000UL

struct pc_memory {
    struct xarray pages; /* by page number */
    unsigned long page_count;
    u64 *tables[PC_VAULT_TABLES];
    u32 search_start;
};

struct pc_lane {
    struct pc_lane_record *record;
    struct file *files[PC_RING_MAX_FILES];
    u8 shared_pages; /* how many of the frame's and the window's exist */
};

struct pc_vault {
    struct kref references;
    struct pc_seat *seat;
    u32 id;
    const struct task_struct *heir; /* only ever compared */
    u32 cause_of_death;             /* 0 while it lives */
    wait_queue_head_t sleepers;

    struct pc_account *account;
    struct pc_pool pool;
    struct pc_memory memory;
    u64 *window_table; /* the program's view of the lanes */
    u64 *lane_table;   /* the gates' */
    u32 lanes_address; /* the vault's */
    u32 handler;       /* of system calls */

    bool is_alone;
    u32 lane_count;
    struct pc_lane lanes[PC_RING_LANES];
};

/* A trap that is being served. The seat's lock is held, except while the thread sleeps. */
struct pc_trap {
    struct pc_seat *seat;
    struct pc_vault *vault;
    struct pc_lane *lane;
    u64 longest_wait_ns;
    u32 arguments[4];
};

/* vault.c */
struct pc_vault *pc_vault_load(const struct pc_ring_program *program);
struct pc_vault *pc_vault_copy(struct pc_vault *source);
void pc_vault_put(struct pc_vault *vault);
void pc_vault_end(struct pc_vault *vault, u32 cause);
int pc_vault_share_lane(struct pc_vault *vault, unsigned int index, gfp_t gfp);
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

/* services.c */
int pc_serve(struct pc_seat *seat, struct pc_vault *vault, unsigned long lane, u64 wait_ns);
void pc_trap_sleep(struct pc_trap *trap, u64 ns); /* the caller has set the task's state */

/* files.c */
void pc_files_drop(struct pc_lane *lane);
int pc_files_replace(struct pc_lane *lane, const struct pc_ring_files *files);
long pc_files_count(struct pc_trap *trap);
long pc_files_read(struct pc_trap *trap);
long pc_files_write(struct pc_trap *trap);
long pc_files_close(struct pc_trap *trap);

#endif
