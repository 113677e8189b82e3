/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* What the module keeps for each process that has mapped the device. */
#pragma once

#include "vault.h"

struct pc_ring_process {
    struct kref references;
    struct mutex lock; /* also for its vaults. It is never held while user memory is touched. */
    struct pc_user_tables tables;
    struct pc_vault *vaults[PC_RING_SLOTS];
    struct pc_vault *selected; /* the one that the gates lead to, or NULL */
};

struct pc_ring_process *pc_process_new(void);
void pc_process_put(struct pc_ring_process *process);

/* The caller of these three holds the mmap lock, and not the process's. */
int pc_process_install_gates(struct pc_ring_process *process, struct vm_area_struct *area);
void pc_process_close(struct pc_ring_process *process);
void pc_process_give_to_child(struct pc_ring_process *parent, struct pc_ring_process *child);

/* Gives the vault a slot and an id, and takes over the caller's reference even if it fails. */
long pc_process_add(struct pc_ring_process *process, struct pc_vault *vault);
void pc_process_remove(struct pc_ring_process *process, struct pc_vault *vault);
struct pc_vault *pc_process_find(struct pc_ring_process *process, unsigned long id);
void pc_process_select(struct pc_ring_process *process, struct pc_vault *vault);

/* In requests.c: carries out an enum pc_ring_request. The caller holds no lock. */
long pc_handle_request(struct pc_ring_process *process, unsigned long request, unsigned long first,
                       unsigned long second, unsigned long third);
