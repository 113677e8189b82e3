/* The library's side of the guard. None of this is trusted once a vault is open. */
#pragma once

#include "backends/pkey/layout.h"
#include "base/error.h"
#include "host/backend.h"

#include <privcall/privcall.h>

#include <errno.h>

#pragma GCC visibility push(hidden)

/* guard.c */
extern uintptr_t pc_arena_start; /* 0 until the guard is mapped */
long pc_guard_call(enum pc_service service, long a, long b, long c, long d, long e);
#define PC_GUARD_CALL_(service, a, b, c, d, e, ...)                                                \
    pc_guard_call(service, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e))
#define PC_GUARD_CALL(...) PC_GUARD_CALL_(__VA_ARGS__, 0, 0, 0, 0, 0, 0)

static inline const struct pc_guard_header *pc_guard_header(void)
{
    return pc_pointer_to(pc_arena_start);
}

static inline const struct pc_guard_config *pc_guard_config(void)
{
    return pc_pointer_to(pc_arena_start + PC_AT_CONFIG);
}

/*
 * arena.c. Reserves the arena, maps the guard and the cookie in it, and sets pc_arena_start and the
 * sizes in `config`.
 */
int pc_arena_create(struct pc_guard_config *config, uint64_t cookie);

/* machine.c */
int pc_pkey_probe(void);
bool pc_frames_ignore_keys(void);
/* Refuses a process that already has a way to get round the keys. */
int pc_check_process(void);

/* filter.c. A site is the address just past two bytes that enter the kernel. */
#define PC_MAX_SITES 16000
int pc_filter_install(uint64_t cookie, const uintptr_t *sites, size_t count);
/* Whether a filter that was inherited through exec has rules for an arena at that address. */
bool pc_filter_covers(uintptr_t arena);

/* hooks.c */
int pc_hooks_find(uintptr_t *restorer);
int pc_hooks_install(void);
long pc_hooks_emulate(const long *call);

/* signals.c */
int pc_signals_check(uintptr_t restorer); /* refuses a handler that libc has not set */
int pc_signals_prepare(void);
int pc_signals_take_over(void);
void pc_signals_deliver(int number, siginfo_t *info, void *context);
void pc_signals_send_again(const siginfo_t *info);
long pc_signals_set_action(long number, const struct pc_action *wanted, struct pc_action *old);
long pc_signals_set_mask(int how, const uint64_t *wanted, uint64_t *old, size_t size);
long pc_signals_set_stack(const stack_t *wanted, stack_t *old);

/* threads.c */
void pc_thread_prepare(void);
void pc_thread_prepare_once(void); /* does nothing if this thread has called it before */
int pc_threads_prepare_all(void);

/*
 * install.c. Installs the guard for the life of the process, unless that is done. It is not
 * thread-safe. It leaves the cookie on the stack, which the caller must unmap.
 */
int pc_guard_install(void);

/* The guard's code, which the build turns into an array. */
extern const unsigned char pc_guard_image[];
extern const size_t pc_guard_image_size;

/* entry.S */
extern const char pc_hook_entry[], pc_signal_return[];
typedef int pc_open_function(const struct pc_launch *launch, struct pc_instance **opened);
int pc_run_on_stack(const struct pc_launch *launch, struct pc_instance **opened,
                    pc_open_function *function, void *stack_top);
int pc_gate_enter(struct privcall_vault *vault, int64_t *value, uint32_t index,
                  uint32_t lane_offset, uintptr_t gate);

#pragma GCC visibility pop
