// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Linux takes a fault in ring 1 or 2 for a bug of its own, and shows their registers to signal
 * handlers and tracers. So it must never see those rings: a process with a vault runs on an
 * interrupt table of the module's. That table lies at the same address as the kernel's, but in the
 * user page tables only, so it comes and goes with CR3 and costs other processes nothing.
 */
#include "machine.h"

#include "compat.h"
#include "pages.h"

#include <asm/cpu_entry_area.h>
#include <asm/desc.h>
#include <asm/fpu/xcr.h>
#include <linux/cc_platform.h>
#include <linux/kvm_para.h>
#include <linux/perf_event.h>

struct pc_machine pc_machine;

static struct pc_page_pool pool;
static struct perf_event *idle_counter;
static u64 *kernel_idt_entry;
static u64 kernel_idt_global_bit;

static bool idt_is_where_expected(void)
{
    struct desc_ptr idt;
    unsigned int level;

    store_idt(&idt);
    kernel_idt_entry = (u64 *)lookup_address(CPU_ENTRY_AREA_RO_IDT, &level);
    return idt.address == CPU_ENTRY_AREA_RO_IDT && idt.size == PAGE_SIZE - 1 && kernel_idt_entry &&
           level == PG_LEVEL_4K;
}

/* KVM sends these in any ring but 0. The kernel must see each, but a stub would not pass it on. */
static bool takes_async_page_faults(void)
{
    u64 setting;

    return kvm_para_available() && !rdmsrq_safe(MSR_KVM_ASYNC_PF_EN, &setting) &&
           (setting & KVM_ASYNC_PF_ENABLED);
}

/* QEMU's software emulation names CPUs that have the flaw, but does not speculate. */
unsigned int pc_machine_gaps(void)
{
    bool has_meltdown =
        boot_cpu_has_bug(X86_BUG_CPU_MELTDOWN) && !cpuid_base_hypervisor("TCGTCGTCGTCG", 0);

    return (has_meltdown ? PC_RING_GAP_MELTDOWN : 0) |
           (IS_ENABLED(CONFIG_SECURITY_PERF_EVENTS_RESTRICT) ? 0 : PC_RING_GAP_PERF);
}

static enum pc_ring_obstacle find_obstacle(void)
{
    if (cpu_feature_enabled(X86_FEATURE_XENPV))
        return PC_RING_XEN_PV;
    if (cc_platform_has(CC_ATTR_GUEST_MEM_ENCRYPT))
        return PC_RING_ENCRYPTED_GUEST;
    if (pgtable_l5_enabled())
        return PC_RING_LA57;
    if (!boot_cpu_has(X86_FEATURE_PTI))
        return PC_RING_NO_PTI;
    /* Linux 7.3 turns the next two off with pti=on, so that advice comes first. */
    if (pc_kernel_uses_fred())
        return PC_RING_FRED;
    /* With these, a CPU may return to a process without a look at tlb_gen: see user_tables.c. */
    if (pc_kernel_broadcasts_tlb_flushes())
        return PC_RING_BROADCAST_TLB;
    /* LASS keeps rings 0 to 2 from running code in the lower half of the addresses. */
    if (pc_kernel_uses_lass())
        return PC_RING_LASS;
    if (!boot_cpu_has(X86_FEATURE_SMEP))
        return PC_RING_NO_SMEP;
    if (!boot_cpu_has(X86_FEATURE_FSGSBASE))
        return PC_RING_NO_FSGSBASE;
    if (!boot_cpu_has(X86_FEATURE_XSAVE))
        return PC_RING_NO_XSAVE;
    if (IS_ENABLED(CONFIG_X86_KERNEL_IBT) && cpu_feature_enabled(X86_FEATURE_IBT))
        return PC_RING_IBT;
    if (upper_32_bits(xgetbv(XCR_XFEATURE_ENABLED_MASK)) || !idt_is_where_expected())
        return PC_RING_FOREIGN_TABLES;
    if (takes_async_page_faults())
        return PC_RING_ASYNC_FAULTS;
    /* Otherwise a device may have this vector, which the stubs never pass on. */
    if (((const gate_desc *)CPU_ENTRY_AREA_RO_IDT_VADDR)[IA32_SYSCALL_VECTOR].bits.dpl != 3)
        return PC_RING_NO_IA32;
    return PC_RING_READY;
}

/*
 * The entry area's page tables are fixed after boot, except that perf maps its debug-store buffers
 * there while any hardware counter exists. So we hold a disabled counter, and our copy of those
 * tables stays right.
 */
static int hold_debug_store(void)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_HARDWARE,
        .config = PERF_COUNT_HW_CPU_CYCLES,
        .size = sizeof(attributes),
        .disabled = 1,
        .exclude_guest = 1, /* or else KVM could not lend the counters to a guest */
    };
    struct perf_event *counter;

    if (!boot_cpu_has(X86_FEATURE_DS))
        return 0;
    counter =
        perf_event_create_kernel_counter(&attributes, raw_smp_processor_id(), NULL, NULL, NULL);
    if (IS_ERR(counter))
        return PTR_ERR(counter) == -ENOENT ? 0 : PTR_ERR(counter); /* no driver, so no buffers */
    idle_counter = counter;
    return 0;
}

static int make_gate_pages(void)
{
    struct fxregs_state *clean_fpu;

    for (unsigned int i = 0; i < ARRAY_SIZE(pc_machine.gate_pages); i++) {
        pc_machine.gate_pages[i] = pc_pool_page(&pool);
        if (!pc_machine.gate_pages[i])
            return -ENOMEM;
        if (i < PFN_DOWN(PC_AT_HANDLERS))
            memcpy(pc_machine.gate_pages[i], pc_gate_code + i * PAGE_SIZE, PAGE_SIZE);
    }
    clean_fpu = pc_machine.gate_pages[PFN_DOWN(PC_AT_CLEAN_FPU)];
    clean_fpu->mxcsr = MXCSR_DEFAULT;
    return 0;
}

/* Each entry keeps the kernel's stack and privilege, and leads to a stub in gates.S. */
static gate_desc *make_idt(void)
{
    u64 *handlers = pc_machine.gate_pages[PFN_DOWN(PC_AT_HANDLERS)];
    gate_desc *idt = pc_pool_page(&pool);

    if (!idt)
        return NULL;
    memcpy(idt, CPU_ENTRY_AREA_RO_IDT_VADDR, PAGE_SIZE);
    for (unsigned int vector = 0; vector < IDT_ENTRIES; vector++) {
        u64 stub = PC_GATE_AREA + PC_AT_STUBS + vector * PC_STUB_SIZE;

        handlers[vector] = gate_offset(&idt[vector]);
        idt[vector].offset_low = stub & 0xffff;
        idt[vector].offset_middle = (stub >> 16) & 0xffff;
        idt[vector].offset_high = stub >> 32;
    }
    return idt;
}

/* Copies the three page tables that lead to the IDT. All other tables stay the kernel's own. */
static int make_entry_area(const gate_desc *idt)
{
    u64 *entry = &pc_machine.entry_area;

    if (!idt)
        return -ENOMEM;
    *entry = pgd_val(*pgd_offset(current->active_mm, CPU_ENTRY_AREA_RO_IDT));
    for (int level = PC_LEVEL_PUD; level >= PC_LEVEL_PTE; level--) {
        u64 *copy = pc_pool_page(&pool);

        if (!copy)
            return -ENOMEM;
        memcpy(copy, pc_table_below(*entry), PAGE_SIZE);
        *entry = pc_table_link(copy);
        entry = &copy[pc_table_index(CPU_ENTRY_AREA_RO_IDT, level)];
    }
    *entry = __pa(idt) | PC_PAGE_READ_ONLY;
    return 0;
}

/* INVLPG drops a global translation too, whichever process loaded it. */
static void flush_idt_translation(void *unused)
{
    asm volatile("invlpg (%0)" : : "r"(CPU_ENTRY_AREA_RO_IDT) : "memory");
}

/* A call gate into ring 1 takes its stack from the TSS's sp1, which 64-bit Linux does not use. */
static void set_gate_stacks(bool on)
{
    unsigned int cpu;

    for_each_possible_cpu(cpu) {
        u64 record = PC_GATE_AREA + PC_AT_CPUS + cpu * sizeof(struct pc_cpu_record);

        per_cpu(cpu_tss_rw, cpu).x86_tss.sp1 = on ? record + PC_CPU_STACK_TOP : 0;
    }
}

int pc_machine_start(void)
{
    int err;

    pc_pool_init(&pool, GFP_KERNEL);
    /* The stubs read the CPU's number from 12 bits of a segment limit. */
    pc_machine.obstacle = nr_cpu_ids > 4096 ? PC_RING_FOREIGN_TABLES : find_obstacle();
    if (pc_machine.obstacle != PC_RING_READY) {
        pr_notice("privcall: no vault can run: %s\n", pc_ring_obstacle_text(pc_machine.obstacle));
        return 0;
    }
    err = hold_debug_store() ?: make_gate_pages() ?: make_entry_area(make_idt());
    if (err) {
        pc_machine_stop();
        return err;
    }
    /* A global translation of the kernel's IDT would outlive the switch to the user tables. */
    kernel_idt_global_bit = *kernel_idt_entry & _PAGE_GLOBAL;
    WRITE_ONCE(*kernel_idt_entry, *kernel_idt_entry & ~_PAGE_GLOBAL);
    set_gate_stacks(true);
    on_each_cpu(flush_idt_translation, NULL, true);
    return 0;
}

void pc_machine_stop(void)
{
    if (pc_machine.obstacle != PC_RING_READY)
        return;
    set_gate_stacks(false);
    WRITE_ONCE(*kernel_idt_entry, *kernel_idt_entry | kernel_idt_global_bit);
    on_each_cpu(flush_idt_translation, NULL, true);
    if (idle_counter)
        perf_event_release_kernel(idle_counter);
    pc_pool_release(&pool);
}
