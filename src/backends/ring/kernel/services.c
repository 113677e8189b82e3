// SPDX-License-Identifier: MIT OR GPL-2.0
/* Serves a vault's traps. Any user can write a vault, so nothing that it passes is trusted. */
#include "trap.h"

#include <asm/trapnr.h>
#include <linux/nospec.h>
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/wait_bit.h>

#define SYSTEM_CALL_VECTOR 0x80

static long serve_hello(struct pc_trap *trap)
{
    if (trap->arguments[0] != PC_RING_VAULT_VERSION)
        pc_vault_end(trap->vault, PC_RING_INCOMPATIBLE);
    trap->vault->handler = trap->arguments[1];
    return trap->vault->windows_address;
}

static long serve_set_entry(struct pc_trap *trap)
{
    trap->lane->record->entry.eip = trap->arguments[0];
    trap->lane->record->entry.esp = trap->arguments[1];
    return 0;
}

static long serve_set_tls(struct pc_trap *trap)
{
    trap->lane->record->tls = trap->arguments[0];
    return 0;
}

static long serve_die(struct pc_trap *trap)
{
    u32 cause = trap->arguments[0];

    pc_vault_end(trap->vault, cause != 0 && cause < PC_RING_STOPPED ? cause : SIGABRT);
    return 0;
}

static long serve_add_lane(struct pc_trap *trap)
{
    return pc_vault_add_lane(trap->vault, trap->arguments[0], trap->arguments[1],
                             trap->arguments[2]);
}

static void set_exclusive(struct pc_vault *vault, bool is_exclusive)
{
    vault->is_exclusive = is_exclusive;
    pc_vault_update_open_lanes(vault);
}

/* The program could otherwise have a vault copied, or its exit handlers run, in mid-routine. */
static long serve_exclusive(struct pc_trap *trap)
{
    struct pc_vault *vault = trap->vault;

    set_exclusive(vault, trap->arguments[0]);
    if (!vault->is_exclusive)
        return 0;
    pc_user_tables_sync(vault->selected_in);
    for (unsigned int i = 1; i < vault->lane_count; i++) {
        if (READ_ONCE(vault->lanes[i].record->state) != PC_LANE_IDLE) {
            set_exclusive(vault, false);
            return -EBUSY;
        }
    }
    return 0;
}

static long serve_copy(struct pc_trap *trap)
{
    struct pc_vault *copy =
        trap->vault->is_exclusive ? pc_vault_copy(trap->vault) : ERR_PTR(-EBUSY);

    return IS_ERR(copy) ? PTR_ERR(copy) : pc_process_add(trap->process, copy);
}

static long serve_map(struct pc_trap *trap)
{
    return pc_memory_map(trap->vault, trap->arguments[0], trap->arguments[1], trap->arguments[2]);
}

static long serve_unmap(struct pc_trap *trap)
{
    return pc_memory_unmap(trap->vault, trap->arguments[0], trap->arguments[1]);
}

static long serve_protect(struct pc_trap *trap)
{
    return pc_memory_protect(trap->vault, trap->arguments[0], trap->arguments[1],
                             trap->arguments[2]);
}

static long serve_share(struct pc_trap *trap)
{
    return pc_memory_share(trap->vault, trap->arguments[0], trap->arguments[1]);
}

static long serve_random(struct pc_trap *trap)
{
    u8 bytes[256];
    u32 size = min_t(u32, trap->arguments[1], sizeof(bytes));
    int err = get_random_bytes_wait(bytes, size) ? -EINTR : 0;

    err = err ?: pc_memory_write(trap->vault, trap->arguments[0], bytes, size);
    memzero_explicit(bytes, sizeof(bytes));
    return err ?: (long)size;
}

static long serve_clock(struct pc_trap *trap)
{
    u64 ns;

    switch (trap->arguments[0]) {
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_COARSE:
        ns = ktime_get_real_ns();
        break;
    case CLOCK_MONOTONIC:
    case CLOCK_MONOTONIC_COARSE:
        ns = ktime_get_ns();
        break;
    case CLOCK_MONOTONIC_RAW:
        ns = ktime_get_raw_ns();
        break;
    case CLOCK_BOOTTIME:
        ns = ktime_get_boottime_ns();
        break;
    default:
        return -EINVAL;
    }
    return pc_memory_write(trap->vault, trap->arguments[1], &ns, sizeof(ns));
}

/* A futex is known by its kernel address, so one on a shared page is the same in every copy. */
static u32 *futex_word(struct pc_trap *trap)
{
    u32 address = trap->arguments[0];

    return IS_ALIGNED(address, sizeof(u32)) ? pc_memory_at(trap->vault, address) : NULL;
}

static long serve_wait(struct pc_trap *trap)
{
    struct wait_bit_queue_entry waiter;
    u32 *word = futex_word(trap);
    bool is_unchanged;

    if (!word)
        return -EFAULT;
    init_wait_var_entry(&waiter, word, 0);
    prepare_to_wait(__var_waitqueue(word), &waiter.wq_entry, TASK_INTERRUPTIBLE);
    is_unchanged = READ_ONCE(*word) == trap->arguments[1];
    if (is_unchanged)
        pc_trap_sleep(trap, (u64)trap->arguments[3] << 32 | trap->arguments[2]);
    finish_wait(__var_waitqueue(word), &waiter.wq_entry);
    return is_unchanged ? 0 : -EAGAIN;
}

static long serve_wake(struct pc_trap *trap)
{
    u32 *word = futex_word(trap);

    if (!word)
        return -EFAULT;
    smp_mb(); /* the vault's store, then the look for waiters */
    wake_up_var(word);
    return 0;
}

#define ROW(name) [PC_SERVICE_##name - PC_SERVICE_HELLO]

static const struct {
    long (*serve)(struct pc_trap *trap);
    u8 argument_count;
    bool needs_lane_0;
} services[] = {
    ROW(HELLO) = {serve_hello, 2, true},
    ROW(SET_ENTRY) = {serve_set_entry, 2},
    ROW(SET_TLS) = {serve_set_tls, 1},
    ROW(DIE) = {serve_die, 1},
    ROW(ADD_LANE) = {serve_add_lane, 3, true},
    ROW(EXCLUSIVE) = {serve_exclusive, 1, true},
    ROW(COPY) = {serve_copy, 0, true},
    ROW(MAP) = {serve_map, 3},
    ROW(UNMAP) = {serve_unmap, 2},
    ROW(PROTECT) = {serve_protect, 3},
    ROW(SHARE) = {serve_share, 2},
    ROW(RANDOM) = {serve_random, 2},
    ROW(CLOCK) = {serve_clock, 2},
    ROW(WAIT) = {serve_wait, 4},
    ROW(WAKE) = {serve_wake, 1},
    ROW(COUNT_FILES) = {pc_files_count, 0},
    ROW(READ) = {pc_files_read, 3},
    ROW(WRITE) = {pc_files_write, 3},
    ROW(CLOSE) = {pc_files_close, 1},
};

/* Makes a system call that libc raised with `int $0x80` a call of the vault's own handler. */
static bool call_own_handler(struct pc_vault *vault, struct pc_lane_record *record)
{
    u32 return_address = record->eip;
    u32 esp = record->esp - sizeof(return_address);

    if (pc_memory_write(vault, esp, &return_address, sizeof(return_address)))
        return false;
    record->esp = esp;
    record->eip = vault->handler;
    return true;
}

static bool serve_system_call(struct pc_trap *trap)
{
    struct pc_lane_record *record = trap->lane->record;
    u32 index = record->eax - PC_SERVICE_HELLO;
    unsigned int count;

    if (index > U16_MAX)
        return call_own_handler(trap->vault, record);
    record->eax = -ENOSYS;
    if (index >= ARRAY_SIZE(services))
        return true;
    index = array_index_nospec(index, ARRAY_SIZE(services));
    trap->arguments[0] = record->ebx;
    trap->arguments[1] = record->ecx;
    trap->arguments[2] = record->edx;
    trap->arguments[3] = record->esi;
    count = services[index].argument_count;
    if (memchr_inv(trap->arguments + count, 0, sizeof(trap->arguments) - count * sizeof(u32)))
        record->eax = -EINVAL;
    else if (services[index].needs_lane_0 && trap->lane != &trap->vault->lanes[0])
        record->eax = -EPERM;
    else
        record->eax = services[index].serve(trap);
    return true;
}

/* See PC_RING_TLS_ENTRY. The instruction is `mov %reg, %gs`: 8e e8+reg, perhaps after a 66. */
static bool skip_load_of_gs(struct pc_vault *vault, struct pc_lane_record *record)
{
    u8 code[3];
    bool prefix;

    if (record->error != PC_RING_TLS_ENTRY * 8 ||
        pc_memory_read(vault, record->eip, code, sizeof(code)))
        return false;
    prefix = code[0] == 0x66;
    if (code[prefix] != 0x8e || (code[prefix + 1] & 0xf8) != 0xe8)
        return false;
    record->eip = (u32)(record->eip + prefix + 2);
    return true;
}

/* Gives 0, or the signal that a process would have died of. */
static u32 handle(struct pc_trap *trap)
{
    switch (trap->lane->record->vector) {
    case SYSTEM_CALL_VECTOR:
        return serve_system_call(trap) ? 0 : SIGSEGV;
    case X86_TRAP_GP:
        return skip_load_of_gs(trap->vault, trap->lane->record) ? 0 : SIGSEGV;
    case X86_TRAP_DE:
    case X86_TRAP_MF:
    case X86_TRAP_XF:
        return SIGFPE;
    case X86_TRAP_BP:
        return SIGTRAP;
    case X86_TRAP_UD:
    case X86_TRAP_NM:
        return SIGILL;
    case X86_TRAP_NP:
    case X86_TRAP_SS:
    case X86_TRAP_AC:
        return SIGBUS;
    default:
        return SIGSEGV;
    }
}

int pc_serve(struct pc_ring_process *process, struct pc_vault *vault, unsigned long lane,
             u64 wait_ns)
{
    struct pc_trap trap = {process, vault, &vault->lanes[lane], wait_ns};
    u32 *state = &trap.lane->record->state;
    u32 signal;
    int err;

    if (cmpxchg(state, PC_LANE_TRAPPED, PC_LANE_IN_SERVICE) != PC_LANE_TRAPPED)
        return -EINVAL;
    kref_get(&vault->references);
    signal = handle(&trap);
    if (signal)
        pc_vault_end(vault, signal);
    smp_store_release(state, PC_LANE_SUSPENDED);
    err = vault->cause_of_death ? -EOWNERDEAD : 0;
    pc_vault_put(vault);
    return err;
}
