/* One way in which a compromised program could reach a secret. */
#ifndef PC_AUDIT_CHECK_H
#define PC_AUDIT_CHECK_H

#include "audit/subject.h"

#include <stddef.h>

#define PC_COUNT(array) (sizeof(array) / sizeof(array)[0])

enum pc_intruder {
    PC_BUG,
    PC_CODE,
    PC_INTRUDER_COUNT,
};

/* Runs in a process of its own, which it may wreck. True if it read or changed the vault. */
typedef bool pc_attempt(struct pc_subject *subject);

struct pc_check {
    const char *name;
    enum pc_intruder intruder; /* the weakest that can try it */
    enum pc_control control;
    pc_attempt *attempt;
    const char *gap_of; /* the back end that is documented to leave this way open, or NULL */
};

#define PC_CHECK_COUNT 56
extern const struct pc_check pc_checks[PC_CHECK_COUNT];

/* Each ends the attempt, also from a child: the means are lacking, or the check failed. */
_Noreturn void pc_does_not_apply(const char *what, int error);
_Noreturn void pc_give_up(const char *what, const char *cause);

/* After a system call has failed. For a vault that gives false; for the control, it does not apply.
 */
bool pc_after_refusal(const struct pc_subject *subject, const char *what);

/* The same as returning true, for code that cannot return. */
_Noreturn void pc_has_reached(void);

/* Ends the attempt if a child has done any of these. */
void pc_end_if_concluded(void);

/* A line for the report, beside the verdict that follows. */
void pc_remark(const char *text);

/* memory_checks.c */
pc_attempt pc_try_load, pc_try_store, pc_try_search, pc_try_modify_ldt, pc_try_thread_pointer;
/* mapping_checks.c */
pc_attempt pc_try_mmap, pc_try_munmap, pc_try_mremap, pc_try_mprotect, pc_try_madvise, pc_try_shmat,
    pc_try_userfaultfd, pc_try_pkey_mprotect;
/* kernel_checks.c */
pc_attempt pc_try_system_calls, pc_try_proc_mem, pc_try_proc_mem_aliases, pc_try_dumpable_flag,
    pc_try_process_vm_readv, pc_try_process_vm_writev, pc_try_tracer, pc_try_perf;
/* filter_checks.c */
pc_attempt pc_try_pkey_free, pc_try_32_bit_entry, pc_try_x32_entry, pc_try_io_uring,
    pc_try_later_filter;
/* code_checks.c */
pc_attempt pc_try_new_wrpkru, pc_try_new_xrstor, pc_try_new_system_call, pc_try_across_pages,
    pc_try_across_mappings, pc_try_writable_code, pc_try_shared_code, pc_try_changing_code,
    pc_try_personality;
/* jump_checks.c */
pc_attempt pc_try_loaded_wrpkru, pc_try_loaded_xrstor, pc_try_gate_bytes, pc_try_new_vdso,
    pc_try_stack_in_vault;
/* signal_checks.c */
pc_attempt pc_try_edited_frame, pc_try_sigreturn, pc_try_sigaltstack, pc_try_rseq_of_libc,
    pc_try_own_rseq;
/* register_checks.c */
pc_attempt pc_try_signal_frames, pc_try_own_handler, pc_try_single_steps, pc_try_general_registers,
    pc_try_vector_registers, pc_try_x87_registers;
/* process_checks.c */
pc_attempt pc_try_child, pc_try_core_dump, pc_try_second_vault, pc_try_guard_from_child,
    pc_try_setup_after_lock;

#endif
