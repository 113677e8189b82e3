// SPDX-License-Identifier: MIT OR GPL-2.0
/* The program's orders. An intruder can give them too, so none reads or sets a vault's state. */
#include "doorbell.h"

#include "machine.h"
#include "vault.h"

#include <linux/nospec.h>
#include <linux/uaccess.h>

static bool has_live_vault(const struct pc_seat *seat)
{
    for (unsigned int slot = 0; slot < PC_RING_SLOTS; slot++)
        if (seat->vaults[slot] && !seat->vaults[slot]->cause_of_death)
            return true;
    return false;
}

static long create(struct pc_seat *seat, const void __user *description)
{
    struct pc_ring_program program;
    struct pc_vault *vault;
    long result = -EBUSY;

    if (copy_from_user(&program, description, sizeof(program)))
        return -EFAULT;
    vault = pc_vault_load(&program);
    if (IS_ERR(vault))
        return PTR_ERR(vault);
    mutex_lock(&seat->lock);
    if (has_live_vault(seat))
        pc_vault_put(vault);
    else
        result = pc_seat_add(seat, vault);
    mutex_unlock(&seat->lock);
    return result;
}

static long order_for_vault(struct pc_seat *seat, struct pc_vault *vault, unsigned long order,
                            unsigned long lane, u64 wait_ns, const struct pc_ring_files *files)
{
    if (order == PC_RING_STOP) {
        pc_vault_end(vault, PC_RING_STOPPED);
        return vault->cause_of_death;
    }
    if (order == PC_RING_DESTROY) {
        pc_seat_remove(seat, vault);
        return 0;
    }
    if (vault->cause_of_death)
        return -EOWNERDEAD;
    if (lane >= vault->lane_count)
        return -EINVAL;
    lane = array_index_nospec(lane, PC_RING_LANES);

    switch (order) {
    case PC_RING_SELECT:
        pc_seat_select(seat, vault);
        return vault->lane_count;
    case PC_RING_SERVE:
        return pc_serve(seat, vault, lane, wait_ns);
    case PC_RING_GIVE_FILES:
        return pc_files_replace(&vault->lanes[lane], files);
    case PC_RING_BEQUEATH:
        vault->heir = current;
        return 0;
    default:
        return -EINVAL;
    }
}

long pc_doorbell(struct pc_seat *seat, unsigned long order, unsigned long first,
                 unsigned long second, unsigned long third)
{
    struct pc_ring_files files = {0};
    struct pc_vault *vault;
    long result;

    if (order == PC_RING_GAPS)
        return pc_machine_gaps();
    if (order == PC_RING_CREATE)
        return create(seat, u64_to_user_ptr((u64)first));
    if (order == PC_RING_GIVE_FILES &&
        copy_from_user(&files, u64_to_user_ptr((u64)third), sizeof(files)))
        return -EFAULT;
    mutex_lock(&seat->lock);
    vault = pc_seat_find(seat, first);
    result = vault ? order_for_vault(seat, vault, order, second, third, &files) : -ENOENT;
    mutex_unlock(&seat->lock);
    return result;
}
