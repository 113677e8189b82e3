// SPDX-License-Identifier: MIT OR GPL-2.0
/* The program's requests. An intruder can make them too, so none reaches a vault's contents. */
#include "machine.h"
#include "trap.h"

#include <linux/nospec.h>
#include <linux/uaccess.h>

static bool has_live_vault(const struct pc_ring_process *process)
{
    for (unsigned int slot = 0; slot < PC_RING_SLOTS; slot++)
        if (process->vaults[slot] && !process->vaults[slot]->cause_of_death)
            return true;
    return false;
}

static long create(struct pc_ring_process *process, const void __user *description)
{
    struct pc_ring_program program;
    struct pc_vault *vault;
    long result = -EBUSY;

    if (copy_from_user(&program, description, sizeof(program)))
        return -EFAULT;
    vault = pc_vault_load(&program);
    if (IS_ERR(vault))
        return PTR_ERR(vault);
    mutex_lock(&process->lock);
    if (has_live_vault(process))
        pc_vault_put(vault);
    else
        result = pc_process_add(process, vault);
    mutex_unlock(&process->lock);
    return result;
}

static long request_for_vault(struct pc_ring_process *process, struct pc_vault *vault,
                              unsigned long request, unsigned long lane, u64 wait_ns,
                              const struct pc_ring_files *files)
{
    if (request == PC_RING_STOP) {
        pc_vault_end(vault, PC_RING_STOPPED);
        return vault->cause_of_death;
    }
    if (request == PC_RING_DESTROY) {
        pc_process_remove(process, vault);
        return 0;
    }
    if (vault->cause_of_death)
        return -EOWNERDEAD;
    if (lane >= vault->lane_count)
        return -EINVAL;
    lane = array_index_nospec(lane, PC_RING_LANES);

    switch (request) {
    case PC_RING_SELECT:
        pc_process_select(process, vault);
        return vault->lane_count;
    case PC_RING_SERVE:
        return pc_serve(process, vault, lane, wait_ns);
    case PC_RING_GIVE_FILES:
        return pc_files_replace(&vault->lanes[lane], files);
    case PC_RING_GIVE_TO_CHILD:
        vault->forking_thread = current;
        return 0;
    default:
        return -EINVAL;
    }
}

long pc_handle_request(struct pc_ring_process *process, unsigned long request, unsigned long first,
                       unsigned long second, unsigned long third)
{
    struct pc_ring_files files = {0};
    struct pc_vault *vault;
    long result;

    if (request == PC_RING_GAPS)
        return pc_machine_gaps();
    if (request == PC_RING_CREATE)
        return create(process, u64_to_user_ptr((u64)first));
    if (request == PC_RING_GIVE_FILES &&
        copy_from_user(&files, u64_to_user_ptr((u64)third), sizeof(files)))
        return -EFAULT;
    mutex_lock(&process->lock);
    vault = pc_process_find(process, first);
    result = vault ? request_for_vault(process, vault, request, second, third, &files) : -ENOENT;
    mutex_unlock(&process->lock);
    return result;
}
