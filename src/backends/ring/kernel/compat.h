/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Every difference between the kernels that the module builds for. */
#pragma once

#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/version.h>

/*
 * The module depends on the entry code, the page-table layout, TLB flushes and the locks held in a
 * page fault. Read those in a newer kernel before raising this limit and that of dkms.conf.in.
 */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0) || LINUX_VERSION_CODE >= KERNEL_VERSION(7, 4, 0)
#error "privcall supports Linux 6.1 to 7.3"
#endif

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 16, 0)
#include <asm/cpuid/api.h>
#else
#define cpuid_base_hypervisor hypervisor_cpuid_base
#define rdmsrq_safe           rdmsrl_safe
#endif

static inline void pc_vma_change_flags(struct vm_area_struct *vma, vm_flags_t set, vm_flags_t clear)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 3, 0)
    vm_flags_mod(vma, set, clear);
#else
    vma->vm_flags = (vma->vm_flags | set) & ~clear;
#endif
}

static inline ssize_t pc_write_iter(struct file *file, struct iov_iter *iterator, loff_t *position)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 8, 0)
    return vfs_iter_write(file, iterator, position, 0);
#else
    ssize_t result;

    file_start_write(file);
    result = vfs_iter_write(file, iterator, position, 0);
    file_end_write(file);
    return result;
#endif
}

static inline bool pc_kernel_uses_fred(void)
{
#ifdef X86_FEATURE_FRED
    return cpu_feature_enabled(X86_FEATURE_FRED);
#else
    return false;
#endif
}

static inline bool pc_kernel_uses_lass(void)
{
#ifdef X86_FEATURE_LASS
    return cpu_feature_enabled(X86_FEATURE_LASS);
#else
    return false;
#endif
}

static inline bool pc_kernel_broadcasts_tlb_flushes(void)
{
#ifdef CONFIG_BROADCAST_TLB_FLUSH
    return cpu_feature_enabled(X86_FEATURE_INVLPGB);
#else
    return false;
#endif
}
