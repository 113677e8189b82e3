// SPDX-License-Identifier: MIT OR GPL-2.0
/* Keeps a process's vaults in their slots, and points its gates at one of them. */
#include "process.h"

#include <linux/slab.h>

struct pc_ring_process *pc_process_new(void)
{
    struct pc_ring_process *process = kzalloc(sizeof(*process), GFP_KERNEL_ACCOUNT);

    if (process) {
        kref_init(&process->references);
        mutex_init(&process->lock);
        pc_pool_init(&process->tables.pool, PC_GFP_TRY);
    }
    return process;
}

static void free_process(struct kref *references)
{
    kfree(container_of(references, struct pc_ring_process, references));
}

void pc_process_put(struct pc_ring_process *process)
{
    kref_put(&process->references, free_process);
}

static int install_gates(struct pc_ring_process *process, struct vm_area_struct *area)
{
    int err = pc_user_tables_build(&process->tables, area);

    if (err)
        return err;
    /* A child of fork may have been given vaults already. */
    for (unsigned int slot = 0; slot < PC_RING_SLOTS; slot++)
        if (process->vaults[slot])
            pc_user_tables_map_windows(&process->tables, slot, process->vaults[slot]->window_table);
    pc_user_tables_install(&process->tables, area->vm_mm);
    return 0;
}

int pc_process_install_gates(struct pc_ring_process *process, struct vm_area_struct *area)
{
    int err;

    mutex_lock(&process->lock);
    err = process->tables.mm ? 0 : install_gates(process, area);
    mutex_unlock(&process->lock);
    return err;
}

void pc_process_close(struct pc_ring_process *process)
{
    mutex_lock(&process->lock);
    for (unsigned int slot = 0; slot < PC_RING_SLOTS; slot++)
        if (process->vaults[slot])
            pc_process_remove(process, process->vaults[slot]);
    pc_user_tables_release(&process->tables);
    mutex_unlock(&process->lock);
}

/* Ids differ across the machine, so an id that a child inherits names none of its own vaults. */
static u32 new_id(unsigned int slot)
{
    static atomic_t serial;
    u32 number = (u32)atomic_inc_return(&serial) % (S32_MAX / PC_RING_SLOTS - 1) + 1;

    return number * PC_RING_SLOTS + slot;
}

long pc_process_add(struct pc_ring_process *process, struct pc_vault *vault)
{
    for (unsigned int slot = 0; slot < PC_RING_SLOTS && process->tables.mm; slot++) {
        if (process->vaults[slot])
            continue;
        vault->id = new_id(slot);
        process->vaults[slot] = vault;
        pc_user_tables_map_windows(&process->tables, slot, vault->window_table);
        return vault->id;
    }
    pc_vault_put(vault);
    return -EMFILE;
}

void pc_process_select(struct pc_ring_process *process, struct pc_vault *vault)
{
    if (process->selected == vault)
        return;
    if (process->selected)
        process->selected->selected_in = NULL;
    process->selected = vault;
    if (!vault) {
        pc_user_tables_select(&process->tables, NULL, NULL, 0);
        return;
    }
    pc_user_tables_select(&process->tables, vault->memory.tables, vault->record_table,
                          PC_RING_LANE_ID(PC_RING_SLOT_OF(vault->id), 0));
    vault->selected_in = &process->tables;
    pc_vault_update_open_lanes(vault);
}

/* Afterwards no CPU can reach the vault through this process. */
static void detach(struct pc_ring_process *process, struct pc_vault *vault)
{
    if (process->selected == vault)
        pc_process_select(process, NULL);
    if (process->tables.mm)
        pc_user_tables_map_windows(&process->tables, PC_RING_SLOT_OF(vault->id), NULL);
    pc_user_tables_sync(&process->tables);
    process->vaults[PC_RING_SLOT_OF(vault->id)] = NULL;
    vault->forking_thread = NULL;
}

void pc_process_remove(struct pc_ring_process *process, struct pc_vault *vault)
{
    detach(process, vault);
    pc_vault_end(vault, PC_RING_STOPPED);
    pc_vault_put(vault);
}

void pc_process_give_to_child(struct pc_ring_process *parent, struct pc_ring_process *child)
{
    mutex_lock(&parent->lock);
    for (unsigned int slot = 0; slot < PC_RING_SLOTS; slot++) {
        struct pc_vault *vault = parent->vaults[slot];

        /* A thread that sleeps in a service has a reference, and would wake with the wrong lock. */
        if (!vault || vault->forking_thread != current || kref_read(&vault->references) != 1)
            continue;
        detach(parent, vault);
        child->vaults[slot] = vault;
    }
    mutex_unlock(&parent->lock);
}

struct pc_vault *pc_process_find(struct pc_ring_process *process, unsigned long id)
{
    struct pc_vault *vault = process->vaults[PC_RING_SLOT_OF(id)];

    return vault && vault->id == id ? vault : NULL;
}
