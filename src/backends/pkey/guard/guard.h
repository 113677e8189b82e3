/*
 * The guard: the kernel to a vault's libc, and the program's only way to new code and handlers.
 *
 * It runs with the vault's key open, so it uses nothing that the program can write: no libc, no
 * thread-local storage, no vector register. A function that returns long gives a negative errno on
 * failure. Variables are zero in a forked child, unless they are PC_KEPT.
 */
#ifndef PC_BACKENDS_PKEY_GUARD_GUARD_H
#define PC_BACKENDS_PKEY_GUARD_GUARD_H

#include "backends/pkey/guard/gates.h"
#include "backends/pkey/layout.h"

#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>

#pragma GCC visibility push(hidden)

#define PC_KEPT       __attribute__((section(".bss.kept")))
#define PC_READ_WRITE (PROT_READ | PROT_WRITE)

extern const char pc_arena[];
extern const struct pc_guard_config pc_config;

static inline uintptr_t pc_at(uintptr_t offset)
{
    return (uintptr_t)pc_arena + offset;
}

/* A signal frame, as the kernel writes it. */
struct pc_signal_frame {
    uintptr_t restorer;
    uint64_t flags;
    uintptr_t link;
    stack_t stack;
    mcontext_t machine;
    uint64_t mask;
    siginfo_t info;
};

/* What a lane's stack pointer rests on while no thread is in it. */
struct pc_perch {
    _Alignas(16) struct pc_seat *seat;
    struct pc_signal_frame *frame; /* of the step that a signal or a fork has interrupted */
    uintptr_t fs;
};

/* A lane, as the gate sees it. */
struct pc_seat {
    _Alignas(PC_SEAT_SIZE) _Atomic uintptr_t token; /* a perch, or else the program's stack */
    _Atomic uintptr_t ready;                        /* `home` while new steps may start */
    uintptr_t vault_fs;
    uintptr_t offset;
    uintptr_t program[10];
    uintptr_t home;          /* the perch between steps; 0 until the lane serves */
    _Atomic uintptr_t start; /* where its thread begins; 0 once it has */
    uintptr_t start_stack;
    _Atomic long sleeper; /* the thread, while it may be waiting in the kernel */
};

/* gates.S */
extern const char pc_gate_leaving[], pc_gate_left[], pc_gate_signal[];
_Noreturn void pc_gate_leave(struct pc_perch *perch);
_Noreturn void pc_gate_start(uintptr_t rip, uintptr_t rsp, uintptr_t fs);
_Noreturn void pc_gate_resume(struct pc_signal_frame *frame, uintptr_t fs);
long pc_trusted_call(long number, long a, long b, long c, long d, long e);

#define PC_TRUSTED_(number, a, b, c, d, e, ...)                                                    \
    pc_trusted_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e))
#define PC_TRUSTED(...) PC_TRUSTED_(__VA_ARGS__, 0, 0, 0, 0, 0, 0)

/* mappings.c. Nothing that these map is in a core dump. */
void pc_copy(uintptr_t to, uintptr_t from, size_t size);
void pc_wipe(uintptr_t address, size_t size);
void pc_wipe_resident(uintptr_t address, size_t size); /* for pages that are unmapped next */
void pc_copy_unless_blank(uintptr_t to, uintptr_t from, size_t size);
bool pc_is_guarded(uintptr_t address, size_t size);
long pc_map(uintptr_t address, size_t size, int flags);
long pc_map_secret(uintptr_t address, size_t size, int protection);
long pc_protect(uintptr_t address, size_t size, int protection);
long pc_keep_from_swap(uintptr_t address, size_t size);
long pc_move_staged(uintptr_t address, size_t size);
long pc_unmap(uintptr_t address, size_t size);

/* code.c */
long pc_code_add(uintptr_t address, size_t size, uintptr_t bytes);
long pc_code_add_to_vault(const struct pc_segment *segment);
long pc_code_remap(uintptr_t address, size_t size, size_t new_size, long flags, uintptr_t target);

/* pages.c: the running copy's own pages. Here and in heap.c, offsets are from PC_AT_VAULT. */
enum pc_page_use {
    PC_PAGE_BLANK = 4, /* still as it was mapped, and not writable: nothing to copy or wipe */
    PC_PAGE_USED = 8,
    PC_PAGE_OMITTED = 12, /* the vault has no use for its contents, so the next copy lacks them */
};
struct pc_run {
    size_t offset, size;
    int state; /* a use, with PROT_READ and PROT_WRITE; 0 is not the copy's own */
};
bool pc_pages_have_room(void);                            /* for any one change */
bool pc_pages_set(size_t offset, size_t size, int state); /* false if there is no room */
void pc_pages_end_omission(void);
/* Goes on from the end of `run` to the next stretch of pages that have one state, other than 0. */
bool pc_pages_next_run(struct pc_run *run, size_t limit);
size_t pc_pages_find_free(size_t size, size_t floor); /* the highest place, or 0 */

static inline int pc_protection_of(const struct pc_run *run)
{
    return run->state & PC_READ_WRITE;
}

static inline int pc_use_of(const struct pc_run *run)
{
    return run->state & ~PC_READ_WRITE;
}

/* heap.c */
struct pc_break {
    size_t start, end;
};
extern struct pc_break pc_break;
long pc_heap_take(size_t offset, size_t size, int protection);
long pc_heap_protect(uintptr_t address, size_t size, int protection);
long pc_heap_map(uintptr_t address, size_t size, int protection, int flags);
long pc_heap_unmap(uintptr_t address, size_t size);
long pc_heap_advise(uintptr_t address, size_t size, int advice);
long pc_heap_share(uintptr_t address, size_t size);
long pc_heap_move_break(uintptr_t end);
void pc_heap_omit_freed(bool is_on); /* see PC_SYS_OMIT_FREED */
void pc_heap_release(void);

/* vault.c: the program that all copies run, and the life of the running one. */
extern struct pc_program pc_program;
extern struct pc_run pc_shared;
extern _Atomic uint32_t pc_cause; /* why the running copy is dead */
extern bool pc_is_running;        /* there is such a copy, alive or dead */
long pc_vault_load(uintptr_t program);
long pc_vault_prepare(void);
long pc_vault_stop(uint32_t cause);
long pc_vault_destroy(void);
long pc_vault_unload_if_unused(void);

/* copies.c */
long pc_copy_running(struct pc_signal_frame *frame);
long pc_copy_duplicate(long id);
long pc_copy_bequeath(long id);
long pc_copy_adopt(long id);
long pc_copy_run(long id);
long pc_copy_destroy(long id);
bool pc_copies_exist(void);

/* seats.c */
struct pc_seats {
    struct pc_seat seat[PC_LANE_NUMBERS];
    uintptr_t entries[PC_INDEX_MASK + 1];
};
extern struct pc_seats pc_seats;
extern bool pc_is_alone;
uintptr_t pc_stack_of(uint32_t lane);
struct pc_perch *pc_idle_perch(uint32_t lane);
long pc_seat_give_stack(uint32_t lane);
long pc_seats_reset(void);
long pc_seats_set_alone(bool is_alone);
void pc_seats_shut(void);

static inline uint32_t pc_lane_of(uintptr_t stack_address)
{
    return (uint32_t)((stack_address - pc_at(PC_AT_STACKS)) >> PC_STACK_SHIFT);
}

static inline uintptr_t pc_frame_of(uint32_t lane)
{
    return pc_at(PC_AT_LANES) + (uintptr_t)lane * PC_LANE_SIZE;
}

static inline volatile struct pc_notice *pc_notice_of(uint32_t lane)
{
    return pc_pointer_to(pc_frame_of(lane) + PC_NOTICE_AT);
}

/* lanes.c */
_Noreturn void pc_lane_proceed(struct pc_perch *perch);
void pc_lane_interrupt(struct pc_signal_frame *frame);
_Noreturn void pc_lane_overflow(uint64_t mask);
_Noreturn void pc_lane_die(uint32_t lane, uint32_t cause, uint64_t mask);
_Noreturn void pc_lane_serve(uint32_t lane, const struct pc_signal_frame *frame);

/* system_calls.c and waits.c, which take the arguments from the frame of a trapped system call. */
long pc_emulate(uint32_t lane, struct pc_signal_frame *frame);
long pc_emulate_wait(uint32_t lane, const struct pc_signal_frame *frame);

/* services.c. The lock is held with all signals blocked, and so never by a lane that has left. */
long pc_serve(long service, long a, long b, long c, long d, long e);
void pc_lock_take(void);
void pc_lock_release(void);

static inline uintptr_t pc_read_fs(void)
{
    uintptr_t base;

    __asm__ volatile("rdfsbase %0" : "=r"(base));
    return base;
}

#pragma GCC visibility pop

#endif
