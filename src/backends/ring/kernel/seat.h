/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* A seat is what one process has of the module: its gates, and the vaults that they can lead to. */
#ifndef PC_SEAT_H
#define PC_SEAT_H

#include "layout.h"
#include "pages.h"

#include <linux/kref.h>

struct pc_vault;

struct pc_seat {
    struct kref references;
    struct mutex lock; /* for the seat and its vaults. Never held while user memory is touched. */
    struct mm_struct *mm; /* while the tables below are in use there; NULL before and after */
    struct pc_vault *vaults[PC_RING_SLOTS];
    struct pc_vault *selected;

    struct pc_pool pool;
    u64 *area_table, *gate_table, *ldt_table; /* each hangs from the user top-level table */
    u64 *lanes_entry;
    u64 *ldt;
    struct pc_door *door;
    u64 displaced_ldt, displaced_entry_area;
};

struct pc_seat *pc_seat_new(void);
void pc_seat_put(struct pc_seat *seat);

/* The caller of these three holds the mmap lock, and not the seat's. */
int pc_seat_attach(struct pc_seat *seat, struct vm_area_struct *area);
void pc_seat_close(struct pc_seat *seat);
void pc_seat_bequeath(struct pc_seat *parent, struct pc_seat *child);

/* Gives the vault a slot and an id, and takes over the caller's reference even if it fails. */
long pc_seat_add(struct pc_seat *seat, struct pc_vault *vault);
void pc_seat_remove(struct pc_seat *seat, struct pc_vault *vault);
struct pc_vault *pc_seat_find(struct pc_seat *seat, unsigned long id);
void pc_seat_select(struct pc_seat *seat, struct pc_vault *vault); /* which may be NULL */

/* Makes the gates follow a change in the lanes that a vault has open. */
void pc_seat_update_door(struct pc_vault *vault);

/* On return, each CPU has been out of rings 1 and 2, and has dropped this vault's translations. */
void pc_seat_sync(struct pc_vault *vault);

#endif
