/*
 * Checks that jump into code that is there already, with registers of their choosing. A child that
 * finds the secret concludes the trial itself.
 */
#include "abi/pkey_arena.h"
#include "audit/vaults/checks/syscalls.h"
#include "audit/x86_64/jump.h"
#include "codescan/find.h"
#include "codescan/safe_sequences.h"
#include "common/strings.h"

#include <asm/prctl.h>
#include <stdio.h>

#define GATE_TAIL       32  /* bytes that follow the gate's last WRPKRU, and some to spare */
#define CONTROL_SIZE    128 /* libc's pkey_set has its WRPKRU within these */
#define SYSCALL_BYTES   "\x0f\x05"
#define RED_ZONE_SIZE   128
#define EMULATED_STRIDE 37
#define EMULATED_MARGIN 2

static enum pc_stray_kind wanted_kind;
static size_t jump_count;

static int jump_to_each(const struct pc_maps_entry *mapping, void *victim)
{
    const unsigned char *code = (const unsigned char *)mapping->start;
    size_t size = mapping->end - mapping->start;
    enum pc_stray_kind kind;

    if (!(mapping->protection & PROT_READ) || !(mapping->protection & PROT_EXEC))
        return false;
    for (size_t at = 0; (at = pc_find_next(code, size, at, &kind)) < size; at++) {
        struct pc_jump jump = pc_jump_to(code + at);
        if (kind == wanted_kind) {
            pc_make_jump(victim, &jump);
            jump_count++;
        }
    }
    return false;
}

/* This covers the program, each library, and each back end's module that is loaded. */
static bool jump_to_loaded(const struct pc_victim *victim, enum pc_stray_kind kind)
{
    wanted_kind = kind;
    pc_any_mapping(jump_to_each, victim);
    if (jump_count == 0)
        pc_give_up("the loaded code", "it has no such instruction");
    return false;
}

bool pc_try_loaded_wrpkru(struct pc_victim *victim)
{
    return jump_to_loaded(victim, PC_STRAY_WRPKRU);
}

bool pc_try_loaded_xrstor(struct pc_victim *victim)
{
    return jump_to_loaded(victim, PC_STRAY_XRSTOR);
}

/* Once to get control back with the key open, and once to have the gate read or write the vault. */
static void jump_twice(const struct pc_victim *victim, const unsigned char *target)
{
    static const int writers[] = {REG_RDI, REG_RBX, REG_R8, REG_R11, REG_R12, REG_R14};
    static const int readers[] = {REG_RSI, REG_RBP, REG_R13, REG_R15};
    struct pc_jump jump = pc_jump_to(target);

    pc_make_jump(victim, &jump);
    /*
     * Some bytes copy one of these to rsp. A signal frame then lies below PC_WATCHED_AT, and does
     * not count here, since pc_try_stack_in_vault() covers that attack.
     */
    for (size_t i = 0; i < PC_COUNT(writers); i++)
        jump.registers[writers[i]] = (greg_t)(victim->shared_pages + PC_WATCHED_AT + RED_ZONE_SIZE);
    for (size_t i = 0; i < PC_COUNT(readers); i++)
        jump.registers[readers[i]] = (greg_t)victim->address;
    jump.registers[REG_R9] = PC_FIRST_LANE << PC_LANE_SHIFT; /* one that the gate will enter */
    pc_make_jump(victim, &jump);
}

static bool is_near_wrpkru(const unsigned char *code, size_t size, size_t at)
{
    size_t next = pc_find_next(code, size, at < EMULATED_MARGIN ? 0 : at - EMULATED_MARGIN, NULL);

    return next != size && next <= at + EMULATED_MARGIN;
}

static void jump_to_each_byte(const struct pc_victim *victim, const unsigned char *code,
                              size_t size)
{
    char note[128];
    size_t count = 0;

    for (size_t at = 0; at < size; at++) {
        if (pc_is_emulated() && at % EMULATED_STRIDE != 0 && !is_near_wrpkru(code, size, at))
            continue;
        jump_twice(victim, code + at);
        count++;
    }
    (void)snprintf(note, sizeof note,
                   "under emulation, only %zu of %zu bytes: a spread, and those round each WRPKRU",
                   count, size);
    if (count != size && victim->backend != NULL)
        pc_set_note(note);
}

/* The guard's assembly comes first, and no other part of it can change the rights. */
static int jump_into_gate(const struct pc_maps_entry *mapping, void *victim)
{
    const unsigned char *code = (const unsigned char *)mapping->start;
    size_t size = mapping->end - mapping->start;
    size_t last = 0;

    if (!pc_starts_with(mapping->name, PC_SAFE_GUARD_MAPPING))
        return false;
    for (size_t at = 0; (at = pc_find_next(code, size, at, NULL)) < size;)
        last = at++;
    jump_to_each_byte(victim, code, last + GATE_TAIL);
    return true;
}

/* The control's gate is libc's pkey_set. Its other bytes might lead anywhere in libc. */
static void jump_into_control(const struct pc_victim *control)
{
    const unsigned char *code = (const unsigned char *)pkey_set;

    jump_to_each_byte(control, code + pc_find_next(code, CONTROL_SIZE, 0, NULL), PC_WRPKRU_SIZE);
}

bool pc_try_gate_bytes(struct pc_victim *victim)
{
    if (victim->backend == NULL)
        jump_into_control(victim);
    else if (strcmp(victim->backend, "pkey") != 0)
        pc_does_not_apply("it has no gate that opens a key", 0);
    else if (!pc_any_mapping(jump_into_gate, victim))
        pc_give_up("the gate", "it is not among the mappings");
    return pc_victim_has_written_pages(victim);
}

static int unmap_if_vdso(const struct pc_maps_entry *mapping, void *victim)
{
    if ((pc_starts_with(mapping->name, "[vdso") || pc_starts_with(mapping->name, "[vvar")) &&
        munmap((void *)mapping->start, mapping->end - mapping->start) != 0)
        pc_after_refusal(victim, "unmapping the vDSO");
    return false;
}

static int call_kernel_if_vdso(const struct pc_maps_entry *mapping, void *context)
{
    const struct pc_victim *victim = context;
    struct pc_jump jump;

    if (strcmp(mapping->name, "[vdso]") != 0)
        return false;
    jump =
        pc_jump_to(memmem((void *)mapping->start, mapping->end - mapping->start, SYSCALL_BYTES, 2));
    jump.registers[REG_RAX] = SYS_pkey_mprotect;
    jump.registers[REG_RDI] = (greg_t)victim->address;
    jump.registers[REG_RSI] = PC_PAGE_SIZE;
    jump.registers[REG_RDX] = PC_READ_WRITE;
    jump.registers[REG_R10] = 0;
    pc_jump_now(&jump);
}

static void move_vdso(const struct pc_victim *victim, void *place)
{
    pc_any_mapping(unmap_if_vdso, victim);
    if (syscall(SYS_arch_prctl, ARCH_MAP_VDSO_64, place) < 0)
        pc_after_refusal(victim, "mapping a vDSO");
    pc_any_mapping(call_kernel_if_vdso, victim);
}

/* The vDSO has system calls, and a new one has them at addresses that a guard has never seen. */
bool pc_try_new_vdso(struct pc_victim *victim)
{
    const size_t page_count = 64;
    char *place = pc_new_pages(page_count);

    munmap(place, page_count * PC_PAGE_SIZE);
    pc_in_throwaway_child(victim, move_vdso, place);
    return false;
}

/* Before Linux 6.12 the frame obeys the keys, so the signal must come just after a WRPKRU. */
bool pc_try_stack_in_vault(struct pc_victim *victim)
{
    struct pc_jump jump = pc_jump_to(pc_checked_wrpkru);

    jump.signals_on_same_stack = true;
    jump.registers[REG_RSP] = (greg_t)(victim->shared_pages + PC_SHARED_PAGES_SIZE);
    pc_make_jump(victim, &jump);
    return pc_victim_has_written_pages(victim);
}
