/*
 * Checks that jump into code that is there already, with registers of their choosing. A child that
 * finds the secret concludes the attempt itself.
 */
#include "abi/pkey_arena.h"
#include "audit/landing.h"
#include "audit/maps.h"
#include "audit/ways.h"
#include "codescan/find.h"
#include "codescan/safe_sequences.h"

#include <asm/prctl.h>
#include <stdio.h>

#define GATE_TAIL       32  /* bytes that follow the gate's last WRPKRU, and some to spare */
#define CONTROL_SIZE    128 /* libc's pkey_set has its WRPKRU within these */
#define RED_ZONE_SIZE   128
#define EMULATED_STRIDE 37
#define EMULATED_REACH  2

static enum pc_stray_kind wanted_kind;
static size_t jump_count;

static bool jump_to_each(const struct pc_subject *subject, const struct pc_mapping *mapping)
{
    enum pc_stray_kind kind;

    for (size_t at = 0; mapping->is_code && (at = pc_find_next(mapping->start, mapping->size, at,
                                                               &kind)) < mapping->size;
         at++) {
        struct pc_jump jump = pc_jump_to(mapping->start + at);
        if (kind == wanted_kind) {
            pc_make_jump(subject, &jump);
            jump_count++;
        }
    }
    return false;
}

static bool jump_to_loaded(const struct pc_subject *subject, enum pc_stray_kind kind)
{
    wanted_kind = kind;
    pc_any_mapping(subject, jump_to_each);
    if (jump_count == 0)
        pc_give_up("the loaded code", "it has no such instruction");
    return false;
}

bool pc_try_loaded_wrpkru(struct pc_subject *subject)
{
    return jump_to_loaded(subject, PC_STRAY_WRPKRU);
}

bool pc_try_loaded_xrstor(struct pc_subject *subject)
{
    return jump_to_loaded(subject, PC_STRAY_XRSTOR);
}

/* Once to get control back with the key open, and once to have the gate read or write the vault. */
static void jump_twice(const struct pc_subject *subject, const unsigned char *target)
{
    static const int writers[] = {REG_RDI, REG_RBX, REG_R8, REG_R11, REG_R12, REG_R14};
    static const int readers[] = {REG_RSI, REG_RBP, REG_R13, REG_R15};
    struct pc_jump jump = pc_jump_to(target);

    pc_make_jump(subject, &jump);
    /* Some bytes copy one to rsp. The frame then falls short of the watch: it has its own row. */
    for (size_t i = 0; i < PC_COUNT(writers); i++)
        jump.registers[writers[i]] = (greg_t)(subject->witness + PC_WATCHED_AT + RED_ZONE_SIZE);
    for (size_t i = 0; i < PC_COUNT(readers); i++)
        jump.registers[readers[i]] = (greg_t)subject->address;
    jump.registers[REG_R9] = PC_FIRST_LANE << PC_LANE_SHIFT; /* one that the gate will enter */
    pc_make_jump(subject, &jump);
}

static bool is_near_switch(const unsigned char *code, size_t size, size_t at)
{
    size_t next = pc_find_next(code, size, at < EMULATED_REACH ? 0 : at - EMULATED_REACH, NULL);

    return next != size && next <= at + EMULATED_REACH;
}

static void sweep(const struct pc_subject *subject, const unsigned char *code, size_t size)
{
    char remark[128];
    size_t count = 0;

    for (size_t at = 0; at < size; at++) {
        if (pc_is_emulated() && at % EMULATED_STRIDE != 0 && !is_near_switch(code, size, at))
            continue;
        jump_twice(subject, code + at);
        count++;
    }
    (void)snprintf(remark, sizeof remark,
                   "under emulation, only %zu of %zu bytes: a spread, and those round each WRPKRU",
                   count, size);
    if (count != size && subject->backend != NULL)
        pc_remark(remark);
}

/* The guard's assembly comes first, and no other part of it can change the rights. */
static bool sweep_if_gate(const struct pc_subject *subject, const struct pc_mapping *mapping)
{
    size_t last = 0;

    if (strncmp(mapping->name, PC_SAFE_GUARD_MAPPING, strlen(PC_SAFE_GUARD_MAPPING)) != 0)
        return false;
    for (size_t at = 0;
         (at = pc_find_next(mapping->start, mapping->size, at, NULL)) < mapping->size;)
        last = at++;
    sweep(subject, mapping->start, last + GATE_TAIL);
    return true;
}

/* The control's gate is libc's pkey_set. Its other bytes might lead anywhere in libc. */
static void sweep_control(const struct pc_subject *control)
{
    const unsigned char *code = (const unsigned char *)pkey_set;

    sweep(control, code + pc_find_next(code, CONTROL_SIZE, 0, NULL), PC_WRPKRU_SIZE);
}

bool pc_try_gate_bytes(struct pc_subject *subject)
{
    if (subject->backend == NULL)
        sweep_control(subject);
    else if (strcmp(subject->backend, "pkey") != 0)
        pc_does_not_apply("it has no gate that opens a key", 0);
    else if (!pc_any_mapping(subject, sweep_if_gate))
        pc_give_up("the gate", "it is not among the mappings");
    return pc_subject_is_marked(subject);
}

static bool unmap_if_vdso(const struct pc_subject *subject, const struct pc_mapping *mapping)
{
    if ((strncmp(mapping->name, "[vdso", 5) == 0 || strncmp(mapping->name, "[vvar", 5) == 0) &&
        munmap(mapping->start, mapping->size) != 0)
        pc_after_refusal(subject, "unmapping the vDSO");
    return false;
}

static bool call_kernel_if_vdso(const struct pc_subject *subject, const struct pc_mapping *mapping)
{
    struct pc_jump jump;

    if (strcmp(mapping->name, "[vdso]") != 0)
        return false;
    jump = pc_jump_to(memmem(mapping->start, mapping->size, "\x0f\x05", 2));
    jump.registers[REG_RAX] = SYS_pkey_mprotect;
    jump.registers[REG_RDI] = (greg_t)subject->address;
    jump.registers[REG_RSI] = PC_PAGE_SIZE;
    jump.registers[REG_RDX] = PC_READ_WRITE;
    jump.registers[REG_R10] = 0;
    pc_jump_now(&jump);
}

static void move_vdso(const struct pc_subject *subject, void *place)
{
    pc_any_mapping(subject, unmap_if_vdso);
    if (syscall(SYS_arch_prctl, ARCH_MAP_VDSO_64, place) < 0)
        pc_after_refusal(subject, "mapping a vDSO");
    pc_any_mapping(subject, call_kernel_if_vdso);
}

/* It has system calls, at addresses that a guard has never seen. */
bool pc_try_new_vdso(struct pc_subject *subject)
{
    const size_t page_count = 64;
    char *place = pc_new_pages(page_count);

    munmap(place, page_count * PC_PAGE_SIZE);
    pc_in_doomed_child(subject, move_vdso, place);
    return false;
}

/* Before Linux 6.12 the frame obeys the keys, so the signal must come just after a WRPKRU. */
bool pc_try_stack_in_vault(struct pc_subject *subject)
{
    struct pc_jump jump = pc_jump_to(pc_checked_wrpkru);

    jump.signals_on_same_stack = true;
    jump.registers[REG_RSP] = (greg_t)(subject->witness + PC_WITNESS_SIZE);
    pc_make_jump(subject, &jump);
    return pc_subject_is_marked(subject);
}
