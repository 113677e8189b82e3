/*
 * The monitor. Each thread runs the program in ring 0 of a virtual CPU, and the monitor natively
 * whenever that CPU exits: for a system call, an exception or a signal.
 *
 * Assumes: a bug can write anything that the program can, and steer its system calls, but runs no
 * code of its own. So the monitor keeps its stack and state in the zone (state.h), has no variables
 * or thread-local storage, and calls nothing of libc's or libprivcall's.
 * Guarantees: no system call, signal frame or popf opens a closed region, or reaches the zone.
 * docs/regions.md lists what stays open.
 *
 * A `long` result is the kernel's: a negative errno on failure.
 */
#pragma once

#include "base/macros.h"
#include "regions/smap/monitor/state.h"
#include "regions/smap/requests.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

/*
 * glibc's memcpy, memmove and memset read thresholds that a bug can write, so host.S has its own.
 * These aliases are local to each object, and also catch the calls that the compiler adds. The
 * macros keep _FORTIFY_SOURCE out.
 */
__asm__(".set memcpy, pc_smap_move; .set memmove, pc_smap_move; .set memset, pc_smap_set");
#define memcpy  __builtin_memcpy
#define memmove __builtin_memmove
#define memset  __builtin_memset

#pragma GCC visibility push(hidden)

#define PC_SMAP_ANONYMOUS   (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
#define PC_SMAP_SA_RESTORER 0x04000000

#define PC_SMAP_USER_FLAGS   0x200dd5UL /* what popf can change in ring 3, less AC and NT */
#define PC_SMAP_FIXED_FLAGS  0x202UL
#define PC_SMAP_SIGNAL(name) (1UL << ((name)-1))

/* In an entry of a page table. */
#define PC_SMAP_PRESENT    0x61UL /* with "accessed" and "dirty", so the CPU need not write */
#define PC_SMAP_WRITABLE   0x2UL
#define PC_SMAP_USER       0x4UL
#define PC_SMAP_IS_COPY    0x200UL /* a patched copy of a page of code */
#define PC_SMAP_IN_ONE_SET 0x400UL /* code that the other set of tables must not run */
#define PC_SMAP_NO_EXECUTE (1UL << 63)
#define PC_SMAP_FRAME      0x000ffffffffff000UL

/* host.S */
long pc_smap_syscall(long number, const uint64_t arguments[6]);
long pc_smap_copy(void *to, const void *from, size_t size);
long pc_smap_touch(void *address);
long pc_smap_exchange(uint64_t address, uint32_t expected, uint32_t value);
long pc_smap_clone(uint64_t flags, void *stack, uint64_t parent_tid, uint64_t child_tid,
                   struct pc_smap_thread *thread);
_Noreturn void pc_smap_run_on_own_stack(struct pc_smap_thread *thread);
_Noreturn void pc_smap_exit(int status, _Atomic int *is_taken);
_Noreturn void pc_smap_return_to(ucontext_t *context);
extern const char pc_smap_syscall_begin[], pc_smap_syscall_end[], pc_smap_syscall_restart[],
    pc_smap_fault[], pc_smap_restorer[], pc_smap_cause_sigsegv[], pc_smap_cause_sigill[],
    pc_smap_cause_sigfpe[], pc_smap_cause_sigtrap[];

/* state.c */
struct pc_smap_thread *pc_smap_thread_at(const struct pc_smap_machine *machine, unsigned number);
_Noreturn void pc_smap_end_with(const char *message, size_t size);
#define PC_SMAP_MESSAGE(reason) "privcall smap: " reason "\n"
#define PC_SMAP_GIVE_UP(reason)                                                                    \
    pc_smap_end_with(PC_SMAP_MESSAGE(reason), sizeof PC_SMAP_MESSAGE(reason) - 1)
void pc_smap_lock(struct pc_smap_machine *machine);
void pc_smap_unlock(struct pc_smap_machine *machine);

/* vm.c. Those that take a machine need its lock. */
long pc_smap_learn_cpu(struct pc_smap_machine *machine);
long pc_smap_create_vm(struct pc_smap_machine *machine);
void pc_smap_close_vm(struct pc_smap_machine *machine);
uint64_t pc_smap_physical(struct pc_smap_machine *machine, uint64_t address);
void *pc_smap_virtual(const struct pc_smap_machine *machine, uint64_t entry);
void pc_smap_flush_all_tlbs(struct pc_smap_machine *machine);

/* vcpu.c */
long pc_smap_create_vcpu(struct pc_smap_thread *thread, unsigned number);
long pc_smap_test_vcpu(struct pc_smap_thread *thread);
void pc_smap_start_vcpu(struct pc_smap_thread *thread);
void pc_smap_save_vcpu(struct pc_smap_thread *thread, struct pc_smap_thread *to);
void pc_smap_get_sregs(const struct pc_smap_thread *thread, struct kvm_sregs *sregs);
void pc_smap_save_fpu(struct pc_smap_thread *thread);
long pc_smap_load_fpu(struct pc_smap_thread *thread);
void pc_smap_flush_tlb(struct pc_smap_thread *thread);
void pc_smap_follow_cpu(struct pc_smap_thread *thread);

/* tables.c, under the lock */
void *pc_smap_new_page(struct pc_smap_machine *machine);
uint64_t *pc_smap_entry(struct pc_smap_machine *machine, uint64_t *root, uint64_t address);
void pc_smap_fill(struct pc_smap_machine *machine, uint64_t *root, uint64_t address, uint64_t start,
                  uint64_t end, uint64_t bits);
void pc_smap_clear(struct pc_smap_machine *machine, uint64_t start, uint64_t end);

/* ranges.c, under the lock: the process's mappings, as far as the monitor has seen them made. */
long pc_smap_read_ranges(struct pc_smap_machine *machine);
const struct pc_smap_range *pc_smap_range_at(const struct pc_smap_machine *machine,
                                             uint64_t address);
void pc_smap_set_range(struct pc_smap_machine *machine, struct pc_smap_range range);
/* All that can be read and not written, without a gap, around `address`. It may be empty. */
struct pc_smap_range pc_smap_constants_at(const struct pc_smap_machine *machine, uint64_t address);

/* faults.c */
void pc_smap_on_exception(struct pc_smap_thread *thread, unsigned vector);
void pc_smap_on_refused_page(struct pc_smap_thread *thread); /* KVM_RUN gave EFAULT */

/* code.c. The first needs the lock. The second says whether AC must be clear after the next run. */
void pc_smap_map_code(struct pc_smap_thread *thread, const struct pc_smap_range *range,
                      uint64_t page);
bool pc_smap_unmap_if_closed(struct pc_smap_thread *thread);

/*
 * flags.c. The first needs the lock. It gives the page to run in place of `page`, and whether that
 * may still hold a popf or an iret.
 */
uint64_t pc_smap_page_to_run(struct pc_smap_machine *machine, const struct pc_smap_range *range,
                             uint64_t page, bool *is_unpatched);
void pc_smap_on_halt(struct pc_smap_thread *thread);

/* regions.c */
long pc_smap_serve(struct pc_smap_thread *thread, const uint64_t *arguments);
bool pc_smap_map_region(struct pc_smap_thread *thread, uint64_t address, bool writes);
void pc_smap_set_open_and_unlock(struct pc_smap_thread *thread, uint32_t open);
/* Gives the address to hand to the kernel: one that faults, if the thread may not use this one. */
uint64_t pc_smap_vet(struct pc_smap_thread *thread, uint64_t address, bool writes);
long pc_smap_read(struct pc_smap_thread *thread, void *to, uint64_t from, size_t size);
long pc_smap_write(struct pc_smap_thread *thread, uint64_t to, const void *from, size_t size);

/* signals.c */
void pc_smap_take_over_signals(struct pc_smap_machine *machine);
long pc_smap_set_kernel_mask(uint64_t mask); /* may give PC_SMAP_RESTART */
void pc_smap_hold_signals(void);
void pc_smap_apply_mask(struct pc_smap_thread *thread);
void pc_smap_deliver_caught(struct pc_smap_thread *thread);
void pc_smap_raise(struct pc_smap_thread *thread, int number, int code, uint64_t address);
void pc_smap_sigreturn(struct pc_smap_thread *thread);

/* frames.c */
bool pc_smap_push_frame(struct pc_smap_thread *thread, const siginfo_t *info,
                        const struct pc_smap_action *action);
bool pc_smap_pop_frame(struct pc_smap_thread *thread);
_Noreturn void pc_smap_crash(struct pc_smap_thread *thread, const siginfo_t *info);
_Noreturn void pc_smap_take_over_thread(struct pc_smap_thread *thread, const ucontext_t *context);

/* loop.c */
_Noreturn void pc_smap_run(struct pc_smap_thread *thread);

/* tasks.c */
long pc_smap_claim_thread(struct pc_smap_machine *machine, struct pc_smap_thread **claimed);

/* robust.c */
void pc_smap_take_over_robust_list(struct pc_smap_thread *thread);
void pc_smap_release_mutexes(struct pc_smap_thread *thread);

/* files.c */
int pc_smap_move_file_up(int file);
bool pc_smap_owns_file(const struct pc_smap_machine *machine, uint64_t file);

/* system_calls.c, and the handlers in its table, whose arguments are already vetted. */
void pc_smap_on_system_call(struct pc_smap_thread *thread);
typedef long pc_smap_handler(struct pc_smap_thread *thread, long number, uint64_t *arguments);
pc_smap_handler pc_smap_start_task, pc_smap_end_task, pc_smap_rseq;                   /* tasks.c */
pc_smap_handler pc_smap_robust_list;                                                  /* robust.c */
pc_smap_handler pc_smap_open, pc_smap_use_file, pc_smap_close_range, pc_smap_unshare; /* files.c */
pc_smap_handler pc_smap_change_mapping, pc_smap_advise, pc_smap_brk;           /* mappings.c */
pc_smap_handler pc_smap_vectors, pc_smap_messages, pc_smap_exec, pc_smap_wait; /* nested.c */
pc_smap_handler pc_smap_sigaction, pc_smap_sigprocmask;                        /* signals.c */
pc_smap_handler pc_smap_sigaltstack;                                           /* frames.c */
pc_smap_handler pc_smap_ioctl, pc_smap_socket_option;                          /* options.c */
pc_smap_handler pc_smap_prctl, pc_smap_arch_prctl, pc_smap_seccomp;

/* plain_calls.c: -1 unless the call is listed, or a bit for each argument that it only reads. */
int pc_smap_plain_call(uint64_t number);

static inline bool pc_smap_in_zone(const struct pc_smap_machine *machine, uint64_t address)
{
    return address - machine->zone < PC_SMAP_ZONE_SIZE;
}

static inline uint64_t *pc_smap_shared_root(const struct pc_smap_thread *thread)
{
    return thread->machine->roots[thread->on_second_tables];
}

/* Takes from `flags` what a program in ring 3 could set, and leaves AC as it is. */
static inline void pc_smap_set_flags(struct pc_smap_thread *thread, uint64_t flags)
{
    thread->regs.rflags = (thread->regs.rflags & PC_SMAP_ACCESS_FLAG) |
                          (flags & PC_SMAP_USER_FLAGS) | PC_SMAP_FIXED_FLAGS;
}

#pragma GCC visibility pop
