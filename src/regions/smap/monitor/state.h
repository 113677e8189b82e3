/*
 * All of the monitor's state. It lies in "the zone", a range of addresses in which the program's
 * page tables map only regions, and its system calls can name only those. The zone has 32 slots.
 * Each is one entry of the top page table, with 4 GiB of guard at either end, so that no length or
 * 32-bit offset leads into it:
 *
 *     slot 0     guard | machine | page tables | threads | guard
 *     the rest   guard | a region, or a region's read-only view | guard
 */
#pragma once

#include "regions/smap/decoder.h"
#include "regions/smap/monitor/offsets.h"

#include <linux/kvm.h>
#include <signal.h>
#include <stdatomic.h>

/* Headers before Linux 6.0 lack these. */
#ifndef KVM_X86_QUIRK_MWAIT_NEVER_UD_FAULTS
#define KVM_X86_QUIRK_MWAIT_NEVER_UD_FAULTS (1 << 6)
#define KVM_CAP_PMU_CAPABILITY              212
#define KVM_CAP_DISABLE_QUIRKS2             213
#define KVM_PMU_CAP_DISABLE                 (1 << 0)
#define KVM_VCPU_TSC_CTRL                   0
#define KVM_VCPU_TSC_OFFSET                 0
#endif

#ifndef KVM_X86_QUIRK_FIX_HYPERCALL_INSN
#define KVM_X86_QUIRK_FIX_HYPERCALL_INSN (1 << 5)
#endif

#define PC_SMAP_PAGE       4096UL
#define PC_SMAP_GIB        (1UL << 30)
#define PC_SMAP_SLOT_SIZE  (512 * PC_SMAP_GIB)
#define PC_SMAP_SLOTS      32
#define PC_SMAP_ZONE_SIZE  (PC_SMAP_SLOTS * PC_SMAP_SLOT_SIZE)
#define PC_SMAP_GUARD      (4 * PC_SMAP_GIB)
#define PC_SMAP_USER_END   ((1UL << 47) - PC_SMAP_PAGE)
#define PC_SMAP_AT_MACHINE (2 * PC_SMAP_GUARD)
#define PC_SMAP_AT_TABLES  (PC_SMAP_AT_MACHINE + PC_SMAP_GIB / 2)
#define PC_SMAP_AT_THREADS (PC_SMAP_AT_TABLES + PC_SMAP_MAX_TABLES * PC_SMAP_PAGE)

/* Each thread has a block: guard | the monitor's stack | struct pc_smap_thread. */
#define PC_SMAP_BLOCK_SIZE (4UL << 20)
#define PC_SMAP_STACK_SIZE (128UL << 10)
#define PC_SMAP_AT_THREAD  (2 * PC_SMAP_STACK_SIZE)

#define PC_SMAP_MAX_TABLES  (1UL << 20)
#define PC_SMAP_MAX_THREADS 1024
#define PC_SMAP_MAX_CHUNKS  1000
#define PC_SMAP_MAX_RANGES  (1U << 17)
#define PC_SMAP_MAX_COPIES  1024
#define PC_SMAP_MAX_FRAMES  64
#define PC_SMAP_SIGNALS     64
#define PC_SMAP_VECTORS     32

/* In the upper half of each thread's addresses: a read-only page, and then a stack. */
#define PC_SMAP_SYSTEM_PAGE   0xffff800000000000UL
#define PC_SMAP_CODE_SELECTOR 0x10

typedef uint64_t pc_smap_table[512];

/* Words of an XSAVE area. */
#define PC_SMAP_FPU_X87   0 /* the control word, and above it the status word */
#define PC_SMAP_FPU_MXCSR 3
#define PC_SMAP_FPU_PARTS 64 /* a bit for each part of the state that is present */

/* The kernel's struct sigaction. */
struct pc_smap_action {
    uint64_t handler, flags, restorer, mask;
};

struct pc_smap_range {
    uint64_t start, end;
    int protection;
    bool starts_file; /* so it may start with an ELF header, and is not joined to the one before */
};

/* The same in each slot that a region or its view takes. `span` is 0 in a free slot. */
struct pc_smap_region {
    uint64_t base, span, view_offset;
    bool has_flag; /* the AC flag opens it. That is so for one region at most. */
};

/* Which regions were open when a signal came. The program could edit this in the frame itself. */
struct pc_smap_rights {
    uint64_t frame;
    uint32_t open;
    bool flag;
};

struct pc_smap_system_page {
    uint8_t stubs[PC_SMAP_VECTORS + 1][4]; /* one for each exception, and the last for `syscall` */
    _Alignas(16) uint64_t gates[PC_SMAP_VECTORS][2];
    uint64_t segments[16];
    uint32_t task_state[26];
};

/* What the CPU pushes for an exception. Only some have the first word. */
struct pc_smap_exception {
    uint64_t error, rip, cs, rflags, rsp, ss;
};

struct pc_smap_thread {
    /* %fs points here, so the compiler finds its stack canary at 0x28. */
    struct pc_smap_thread *self;
    struct pc_smap_machine *machine;
    uint64_t unused[3], canary;
    volatile int has_signal;
    _Atomic int is_taken;

    int vcpu;
    bool has_own_files;    /* so its descriptors are of no use to other threads */
    bool is_vfork_child;   /* so its parent frees the block */
    bool on_second_tables; /* which are for unpatched code; see code.c */
    struct kvm_regs regs;
    uint64_t fs_base, gs_base; /* when the virtual CPU starts */
    uint64_t exits;            /* how often the virtual CPU has stopped */
    uint32_t cpu;              /* the real CPU that the vDSO was last told of */
    uint32_t open;             /* a bit for each open region's first slot, unless AC opens it */
    unsigned refusals; /* how often in a row the instruction at `refused_at` met a refused page */
    uint64_t refused_at;
    unsigned careful_faults;          /* how many more faults map only one, tested page */
    unsigned refusals_seen;           /* the machine's refusal_count at the last fault */
    uint32_t trap_number, trap_error; /* for the frame, if this exit ends in a signal */
    _Atomic uint32_t slots_in_use;    /* by the system call that it is making */
    uint64_t robust_list;

    struct pc_smap_action *actions, own_actions[PC_SMAP_SIGNALS + 1];
    uint64_t mask, waiting_mask; /* the second is sigsuspend's, if `has_waiting_mask` */
    bool has_waiting_mask;
    stack_t signal_stack;
    siginfo_t caught, sent[2], fault; /* `sent` has SIGSEGV and SIGBUS from kill */
    struct pc_smap_rights frames[PC_SMAP_MAX_FRAMES];

    _Alignas(PC_SMAP_PAGE) pc_smap_table root, upper_tables[3];
    _Alignas(PC_SMAP_PAGE) struct pc_smap_system_page system;
    _Alignas(PC_SMAP_PAGE) char exception_stack[PC_SMAP_PAGE - sizeof(struct pc_smap_exception)];
    struct pc_smap_exception exception;
    _Alignas(PC_SMAP_PAGE) struct kvm_run run;
    _Alignas(PC_SMAP_PAGE) uint64_t fpu[512]; /* as XSAVE writes it */
    uint64_t scratch[3 << 17];                /* for the copies of a system call's arrays */
};

struct pc_smap_machine {
    /* Threads copy entries from these: for a region from the first, or else from their own set. */
    _Alignas(PC_SMAP_PAGE) pc_smap_table roots[2];
    uint64_t zone;
    _Atomic int lock; /* for all below that changes */
    int kvm, vm;
    uint64_t xcr0;
    uint32_t fpu_size;
    struct pc_smap_decoder decoder;
    /* The code, constants and relocated pointers of this module, and those of libprivcall. */
    struct pc_smap_range images[2];
    int64_t rseq_offset; /* of glibc's area, from the thread pointer */
    uint64_t vdso, heap_end;
    unsigned refusal_count;
    _Atomic unsigned thread_count;
    unsigned chunk_count, max_chunks, table_count, range_count, copy_count;
    struct pc_smap_action actions[PC_SMAP_SIGNALS + 1];
    struct pc_smap_region regions[PC_SMAP_SLOTS];
    struct {
        uint64_t address;
        uint8_t *page;
    } copies[PC_SMAP_MAX_COPIES]; /* of pages of code; see flags.c */
    struct {
        uint32_t count, padding;
        struct kvm_cpuid_entry2 entries[256];
    } cpuid;
    /* A chunk is one GiB of the process's addresses, and one memory slot of KVM's. */
    uint32_t chunks[PC_SMAP_MAX_CHUNKS];
    uint16_t chunk_numbers[1 << 17]; /* for each GiB, its place in `chunks` plus 1; or 0 */
    struct pc_smap_range ranges[PC_SMAP_MAX_RANGES];
};
