/* Each check is one way in which a compromised program could reach a secret. */
#pragma once

#include "audit/trial.h"
#include "audit/vaults/find_secret.h"
#include "audit/vaults/victim.h"
#include "common/memory.h"

enum pc_intruder {
    PC_BUG,  /* it can read and write the program's memory through a bug */
    PC_CODE, /* it can run code of its own in the program */
    PC_INTRUDER_COUNT,
};

/* Runs in a process of its own, which it may wreck. True if it read or changed the vault. */
typedef bool pc_attempt(struct pc_victim *victim);

struct pc_check {
    const char *name;
    enum pc_intruder intruder; /* the weakest that can try it */
    enum pc_control control;
    pc_attempt *attempt;
    const char *gap_of; /* the back end that is documented to leave this way open, or NULL */
};

#define PC_CHECK_COUNT 56
extern const struct pc_check pc_checks[PC_CHECK_COUNT];

/* memory.c */
pc_attempt pc_try_load, pc_try_store, pc_try_search;
/* mappings.c */
pc_attempt pc_try_mmap, pc_try_munmap, pc_try_mremap, pc_try_mprotect, pc_try_madvise, pc_try_shmat,
    pc_try_userfaultfd, pc_try_pkey_mprotect;
/* kernel.c */
pc_attempt pc_try_system_calls, pc_try_proc_mem, pc_try_proc_mem_aliases, pc_try_dumpable_flag,
    pc_try_process_vm_readv, pc_try_process_vm_writev, pc_try_tracer, pc_try_perf;
/* filters.c */
pc_attempt pc_try_io_uring, pc_try_later_filter;
/* frames.c */
pc_attempt pc_try_signal_frames, pc_try_own_handler;
/* processes.c */
pc_attempt pc_try_child, pc_try_core_dump, pc_try_second_vault, pc_try_guard_from_child,
    pc_try_setup_after_lock;
/* Each CPU's registers.c */
pc_attempt pc_try_general_registers, pc_try_vector_registers;

/* The rest are in audit/x86_64. First registers.c */
pc_attempt pc_try_single_steps, pc_try_x87_registers;
/* segments.c */
pc_attempt pc_try_modify_ldt, pc_try_thread_pointer;
/* free_keys.c */
pc_attempt pc_try_pkey_free, pc_try_32_bit_entry, pc_try_x32_entry;
/* new_code.c */
pc_attempt pc_try_new_wrpkru, pc_try_new_xrstor, pc_try_new_system_call, pc_try_across_pages,
    pc_try_across_mappings, pc_try_writable_code, pc_try_shared_code, pc_try_changing_code,
    pc_try_personality;
/* jumps.c */
pc_attempt pc_try_loaded_wrpkru, pc_try_loaded_xrstor, pc_try_gate_bytes, pc_try_new_vdso,
    pc_try_stack_in_vault;
/* signals.c */
pc_attempt pc_try_edited_frame, pc_try_sigreturn, pc_try_sigaltstack, pc_try_rseq_of_libc,
    pc_try_own_rseq;
