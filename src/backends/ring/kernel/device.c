// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * /dev/privcall and its one mapping, the area. The area keeps other mappings out of the vault's
 * addresses and the module loaded, and owns the struct pc_ring_process. The kernel's own page
 * tables never map a page of it, so every access that our tables do not allow comes to
 * area_fault().
 */
#include "compat.h"
#include "machine.h"
#include "process.h"

#include <linux/file.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/sched/task_stack.h>

/* A page fault serves as the system call, so that the program needs no descriptor. */
static vm_fault_t take_request(struct vm_area_struct *area)
{
    struct pt_regs *registers = task_pt_regs(current);
    struct pc_ring_process *process = area->vm_private_data;
    struct file *device = get_file(area->vm_file);
    long result = process ? pc_process_install_gates(process, area) : -ENOMEM;

    if (!result)
        kref_get(&process->references);
    mmap_read_unlock(area->vm_mm);
    if (!result) {
        result =
            pc_handle_request(process, registers->di, registers->si, registers->dx, registers->r8);
        pc_process_put(process);
    }
    registers->ax = result;
    registers->ip += PC_RING_REQUEST_SIZE;
    fput(device); /* takes effect on the way to user mode, once we have left the module */
    return VM_FAULT_NOPAGE | VM_FAULT_COMPLETED;
}

/* A lane's frame and window are allocated when the program first touches them. */
static vm_fault_t touch_lane(struct pc_ring_process *process, unsigned long offset)
{
    unsigned long slot = offset / PC_RING_SLOT_SIZE;
    unsigned long lane = offset % PC_RING_SLOT_SIZE / PC_RING_LANE_SIZE;
    vm_fault_t result = VM_FAULT_SIGSEGV;
    struct pc_vault *vault;

    if (!process || slot >= PC_RING_SLOTS || lane >= PC_RING_LANES)
        return VM_FAULT_SIGSEGV;
    mutex_lock(&process->lock);
    vault = process->vaults[array_index_nospec(slot, PC_RING_SLOTS)];
    lane = array_index_nospec(lane, PC_RING_LANES);
    if (vault && process->tables.mm)
        result =
            pc_vault_map_window(vault, lane, GFP_KERNEL_ACCOUNT) ? VM_FAULT_OOM : VM_FAULT_NOPAGE;
    mutex_unlock(&process->lock);
    return result;
}

/* The area has no map_pages(), so a kernel with per-area locks still calls under the mmap lock. */
static vm_fault_t area_fault(struct vm_fault *fault)
{
    /* A device's fault counts as the user's too, but some other thread takes it. */
    if (!(fault->flags & FAULT_FLAG_USER) || (fault->flags & FAULT_FLAG_REMOTE) ||
        fault->vma->vm_mm != current->mm)
        return VM_FAULT_SIGSEGV;
    if (fault->real_address == PC_RING_REQUEST_ADDRESS && !(fault->flags & FAULT_FLAG_WRITE))
        return take_request(fault->vma);
    return touch_lane(fault->vma->vm_private_data, fault->address - PC_RING_SLOTS_START);
}

/* A child of fork starts with no vault but those that PC_RING_GIVE_TO_CHILD has marked for it. */
static void area_open(struct vm_area_struct *area)
{
    struct pc_ring_process *parent = area->vm_private_data;

    area->vm_private_data = pc_process_new();
    if (parent && area->vm_private_data && area->vm_mm != current->mm)
        pc_process_give_to_child(parent, area->vm_private_data);
}

static void area_close(struct vm_area_struct *area)
{
    if (area->vm_private_data) {
        pc_process_close(area->vm_private_data);
        pc_process_put(area->vm_private_data);
    }
}

static int refuse_split(struct vm_area_struct *area, unsigned long address)
{
    return -EINVAL;
}

static int refuse_move(struct vm_area_struct *area)
{
    return -EINVAL;
}

static const struct vm_operations_struct area_operations = {
    .open = area_open,
    .close = area_close,
    .may_split = refuse_split,
    .mremap = refuse_move,
    .fault = area_fault,
};

static int device_mmap(struct file *file, struct vm_area_struct *area)
{
    if (pc_machine.obstacle != PC_RING_READY)
        return -ENODEV;
    if (area->vm_start != PC_RING_AREA_START || area->vm_end != PC_RING_AREA_END ||
        !(area->vm_flags & VM_SHARED))
        return -EINVAL;
    area->vm_private_data = pc_process_new();
    if (!area->vm_private_data)
        return -ENOMEM;
    pc_vma_change_flags(area, VM_IO | VM_PFNMAP | VM_DONTEXPAND | VM_DONTDUMP,
                        VM_EXEC | VM_MAYEXEC);
    area->vm_page_prot = vm_get_page_prot(area->vm_flags);
    area->vm_ops = &area_operations;
    return 0;
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long version)
{
    if (command != PC_RING_IOCTL_CHECK)
        return -ENOTTY;
    return version == PC_RING_VERSION ? pc_machine.obstacle : PC_RING_OTHER_VERSION;
}

static const struct file_operations device_operations = {
    .owner = THIS_MODULE,
    .mmap = device_mmap,
    .unlocked_ioctl = device_ioctl,
};

static struct miscdevice device = {
    .minor = MISC_DYNAMIC_MINOR,
    .name = "privcall",
    .fops = &device_operations,
    .mode = 0600, /* a udev rule says who else may have a vault */
};

/* On a machine that cannot run a vault the module still loads, to tell programs why. */
static int __init start(void)
{
    int err = pc_machine_start();

    if (err)
        return err;
    err = misc_register(&device);
    if (err)
        pc_machine_stop();
    return err;
}

static void __exit stop(void)
{
    misc_deregister(&device);
    pc_machine_stop();
}

module_init(start);
module_exit(stop);
MODULE_DESCRIPTION("Vaults in x86 ring 2 for privcall");
MODULE_LICENSE("Dual MIT/GPL");
