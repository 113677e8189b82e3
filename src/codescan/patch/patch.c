/*
 * Tries four ways to remove an occurrence, the smallest change first:
 *
 *   1. Encode an instruction differently, in its place.
 *   2. Replace it with a jump to a trampoline that does its work.
 *   3. If it is too short for that, use a short jump to a jump between two functions.
 *   4. Or move its neighbours to the trampoline too, which makes room for the jump.
 */
#include "codescan/patch/patch.h"

#include "base/macros.h"
#include "base/page.h"
#include "codescan/decoder.h"
#include "codescan/opcodes.h"
#include "codescan/patch/equivalent.h"

#include <stdlib.h>
#include <string.h>

/* Functions on each side whose padding a short jump might reach. */
#define NEIGHBOURS 8

/* How the old code gets to the trampoline. */
enum route {
    BY_JUMP,
    BY_PADDING, /* a short jump to a jump in the padding between two functions */
    BY_BRANCH,  /* the instruction's own call or branch, sent elsewhere */
};

struct plan {
    enum route route;
    struct pc_decoded instructions[PC_JUMP_SIZE]; /* those to replace */
    size_t count;
    uint64_t padding_start, padding_end;
};

static uint64_t start_of(const struct plan *plan)
{
    return plan->instructions[0].address;
}

static uint64_t end_of(const struct plan *plan)
{
    return pc_decoded_end(&plan->instructions[plan->count - 1]);
}

/* Whether the copy has these bytes, and no earlier patch has changed them. */
static bool is_untouched(const struct pc_patcher *patcher, uint64_t start, uint64_t end)
{
    const struct pc_code *code = patcher->code;
    size_t available;
    const unsigned char *old = pc_object_bytes(patcher->object, start - patcher->bias, &available);

    return start >= code->address && end - code->address <= code->size &&
           end - start <= available &&
           memcmp(code->bytes + (start - code->address), old, end - start) == 0;
}

static bool assemble(const struct plan *plan, struct pc_trampoline *trampoline)
{
    if (plan->route == BY_BRANCH) {
        pc_emit_jump_to_target(trampoline, &plan->instructions[0]);
    } else {
        for (size_t i = 0; i < plan->count; i++)
            pc_emit_equivalent(trampoline, &plan->instructions[i]);
        if (pc_falls_through(&plan->instructions[plan->count - 1]))
            pc_emit_jump(trampoline, end_of(plan));
    }
    PC_EMIT(trampoline, PC_OPCODE_INT3); /* so no occurrence spans two trampolines */
    return pc_trampoline_is_clean(trampoline);
}

/* A call ends where it did, so that return addresses and exception tables stay true. */
static bool redirect(struct pc_code *code, const struct pc_decoded *branch, uint64_t target)
{
    unsigned char bytes[PC_MAX_INSTRUCTION_SIZE];
    size_t size = branch->info.length;

    memcpy(bytes, branch->bytes, size);
    if (!pc_is_direct_branch(branch)) {
        memset(bytes, PC_OPCODE_NOP, size);
        bytes[size - PC_JUMP_SIZE] = PC_OPCODE_CALL;
    }
    return pc_store_offset(bytes + size - 4, pc_decoded_end(branch), target) &&
           pc_replace_bytes(code, branch->address, bytes, size);
}

static bool jump_through_padding(struct pc_code *code, const struct plan *plan, uint64_t target)
{
    const struct pc_decoded *old = &plan->instructions[0];
    unsigned char bytes[PC_JUMP_SIZE];

    memset(bytes, PC_OPCODE_INT3, sizeof bytes);
    bytes[0] = PC_OPCODE_SHORT_JUMP;
    bytes[1] = (unsigned char)(plan->padding_start - old->address - PC_SHORT_JUMP_SIZE);
    if (!pc_replace_bytes(code, old->address, bytes, old->info.length))
        return false;
    if (pc_plant_jump(code, plan->padding_start, plan->padding_end - plan->padding_start, target))
        return true;
    memcpy(code->bytes + (old->address - code->address), old->bytes, old->info.length);
    return false;
}

static bool connect_to(struct pc_code *code, const struct plan *plan, uint64_t target)
{
    if (plan->route == BY_BRANCH)
        return redirect(code, &plan->instructions[0], target);
    if (plan->route == BY_PADDING)
        return jump_through_padding(code, plan, target);
    return pc_plant_jump(code, start_of(plan), end_of(plan) - start_of(plan), target);
}

static bool reserve_rows(struct pc_patcher *patcher)
{
    struct pc_rewrite_report *report = patcher->report;
    struct pc_unwind_row *rows =
        reallocarray(report->rows, report->row_count + PC_TRAMPOLINE_MAX_ROWS + 1, sizeof *rows);

    if (rows == NULL)
        patcher->is_out_of_memory = true;
    else
        report->rows = rows;
    return rows != NULL;
}

static void store_trampoline(struct pc_patcher *patcher, const struct plan *plan,
                             const struct pc_trampoline *trampoline)
{
    struct pc_rewrite_report *report = patcher->report;
    size_t offset = trampoline->address - patcher->spare->address;

    memset(patcher->spare->bytes + patcher->spare_used, PC_OPCODE_INT3,
           offset - patcher->spare_used);
    memcpy(patcher->spare->bytes + offset, trampoline->bytes, trampoline->size);
    patcher->spare_used = offset + trampoline->size;
    for (size_t i = 0; i < trampoline->row_count; i++)
        report->rows[report->row_count++] = trampoline->rows[i];
    if (plan->route == BY_PADDING)
        report->rows[report->row_count++] = (struct pc_unwind_row){
            .address = plan->padding_start, .origin = start_of(plan), .size = PC_JUMP_SIZE};
}

static bool is_within_reach(const struct pc_patcher *patcher, const struct plan *plan)
{
    unsigned char field[4];

    return pc_store_offset(field, end_of(plan), patcher->spare->address + patcher->spare_used);
}

static bool apply_plan(struct pc_patcher *patcher, const struct plan *plan,
                       struct pc_rewrite_finding *finding)
{
    /* The offsets to and from a trampoline may hold a sequence too. Moving it changes them. */
    static const size_t shifts[] = {0, 1, 2, 3, 257, 258};
    const struct pc_code *spare = patcher->spare;

    if (!is_untouched(patcher, start_of(plan), end_of(plan)) || !reserve_rows(patcher))
        return false;
    for (size_t i = 0; i < PC_COUNT(shifts); i++) {
        size_t offset = patcher->spare_used + shifts[i];

        /* An instruction and its check must share a page, so this may start a new one. */
        if (offset % PC_PAGE_SIZE > PC_PAGE_SIZE - PC_TRAMPOLINE_MAX_SIZE)
            offset = pc_page_up(offset) + shifts[i] % 4;
        struct pc_trampoline trampoline = {.address = spare->address + offset};
        bool is_clean = assemble(plan, &trampoline);
        if (offset + trampoline.size > spare->size || !is_within_reach(patcher, plan)) {
            finding->outcome = PC_LEFT_NO_ROOM;
            return false;
        }
        if (is_clean && connect_to(patcher->code, plan, trampoline.address)) {
            store_trampoline(patcher, plan, &trampoline);
            return true;
        }
    }
    finding->outcome = PC_LEFT_NO_EQUIVALENT;
    return false;
}

static bool try_in_place(struct pc_patcher *patcher, struct plan *plan,
                         struct pc_rewrite_finding *finding)
{
    unsigned char bytes[PC_MAX_INSTRUCTION_SIZE];

    (void)finding;
    return is_untouched(patcher, start_of(plan), end_of(plan)) &&
           pc_encode_otherwise(&plan->instructions[0], bytes) &&
           pc_replace_bytes(patcher->code, start_of(plan), bytes,
                            plan->instructions[0].info.length);
}

static bool try_alone(struct pc_patcher *patcher, struct plan *plan,
                      struct pc_rewrite_finding *finding)
{
    const ZydisDecodedInstruction *info = &plan->instructions[0].info;
    bool is_long_branch =
        pc_is_direct_branch(&plan->instructions[0]) && info->raw.imm[0].size == 32;

    plan->route = is_long_branch || info->mnemonic == ZYDIS_MNEMONIC_CALL ? BY_BRANCH : BY_JUMP;
    return info->length >= PC_JUMP_SIZE && apply_plan(patcher, plan, finding);
}

static bool try_padding(struct pc_patcher *patcher, struct plan *plan,
                        struct pc_rewrite_finding *finding)
{
    const struct pc_flow *flow = &patcher->flow;
    size_t size = plan->instructions[0].info.length;
    struct pc_function function;

    if (size < PC_SHORT_JUMP_SIZE || size >= PC_JUMP_SIZE || !pc_can_move(&plan->instructions[0]))
        return false;
    plan->route = BY_PADDING;
    for (size_t i = 0; i < 2 * NEIGHBOURS; i++) {
        size_t index = flow->function.index - NEIGHBOURS + i;

        if (!pc_object_function_by_index(flow->object, index, &function))
            continue;
        int64_t distance =
            (int64_t)(function.end + flow->bias - start_of(plan) - PC_SHORT_JUMP_SIZE);
        if (distance == (int8_t)distance &&
            pc_flow_padding(flow, index, &plan->padding_start, &plan->padding_end) &&
            plan->padding_end - plan->padding_start >= PC_JUMP_SIZE &&
            is_untouched(patcher, plan->padding_start, plan->padding_end) &&
            apply_plan(patcher, plan, finding))
            return true;
    }
    return false;
}

/* Takes enough instructions from `start` to make room for a jump. They must include `wanted`. */
static bool gather_instructions(const struct pc_flow *flow, uint64_t start, uint64_t wanted,
                                struct plan *plan)
{
    uint64_t at = start;

    for (plan->count = 0; at - start < PC_JUMP_SIZE; plan->count++) {
        struct pc_decoded *next = &plan->instructions[plan->count];

        if ((plan->count > 0 && !pc_falls_through(next - 1)) ||
            !pc_flow_instruction(flow, at, next) || next->address != at || !pc_can_move(next))
            return false;
        at = pc_decoded_end(next);
    }
    return wanted < at;
}

static bool try_with_neighbours(struct pc_patcher *patcher, struct plan *plan,
                                struct pc_rewrite_finding *finding)
{
    const struct pc_flow *flow = &patcher->flow;
    uint64_t wanted = start_of(plan);

    if (plan->instructions[0].info.length >= PC_JUMP_SIZE || flow->has_hidden_entries)
        return false;
    plan->route = BY_JUMP;
    for (uint64_t back = 0; back < PC_JUMP_SIZE; back++)
        if (gather_instructions(flow, wanted - back, wanted, plan) &&
            pc_flow_has_one_entry(flow, start_of(plan), end_of(plan)) &&
            apply_plan(patcher, plan, finding))
            return true;
    return false;
}

static enum pc_rewrite_outcome classify(const struct pc_decoded *first, uint64_t address)
{
    static const enum pc_rewrite_outcome by_field[] = {
        [PC_FIELD_OPCODE] = PC_REWROTE_OPCODE,
        [PC_FIELD_MODRM] = PC_REWROTE_MODRM,
        [PC_FIELD_SIB] = PC_REWROTE_SIB,
        [PC_FIELD_DISPLACEMENT] = PC_REWROTE_DISPLACEMENT,
        [PC_FIELD_IMMEDIATE] = PC_REWROTE_IMMEDIATE,
        [PC_FIELD_BRANCH_OFFSET] = PC_REWROTE_BRANCH_OFFSET,
    };
    struct pc_instruction instruction;

    if (address < first->address || address + PC_STRAY_SIZE > pc_decoded_end(first) ||
        !pc_decode(first->bytes, first->info.length, &instruction))
        return PC_REWROTE_ACROSS;
    enum pc_field field = instruction.fields[address - first->address];
    return field == PC_FIELD_OPCODE && instruction.changes_rights ? PC_REWROTE_INSTRUCTION
                                                                  : by_field[field];
}

static bool analyse_function(struct pc_patcher *patcher, const struct pc_function *function)
{
    struct pc_flow *flow = &patcher->flow;

    if (flow->object != NULL && flow->function.index == function->index)
        return true;
    free(flow->marks);
    patcher->is_out_of_memory = !pc_flow_open(flow, patcher->object, patcher->bias, function);
    return !patcher->is_out_of_memory;
}

static bool is_gone(const struct pc_code *code, uint64_t address)
{
    return pc_find_next(code->bytes + (address - code->address), PC_STRAY_SIZE, 0, NULL) != 0;
}

void pc_patch(struct pc_patcher *patcher, const struct pc_function *function,
              struct pc_rewrite_finding *finding)
{
    static bool (*const ways[])(struct pc_patcher *, struct plan *, struct pc_rewrite_finding *) = {
        try_in_place, try_alone, try_padding, try_with_neighbours};
    struct pc_decoded overlapping[PC_STRAY_SIZE];
    size_t count = 0;

    finding->outcome = PC_LEFT_UNSURE;
    if (!analyse_function(patcher, function))
        return;
    for (uint64_t at = finding->address; at < finding->address + PC_STRAY_SIZE;)
        at = pc_flow_instruction(&patcher->flow, at, &overlapping[count])
                 ? pc_decoded_end(&overlapping[count++])
                 : at + 1;
    if (count == 0)
        return;

    finding->outcome = PC_LEFT_TOO_SHORT;
    for (size_t way = 0; way < PC_COUNT(ways); way++) {
        for (size_t i = 0; i < count; i++) {
            struct plan plan = {.instructions = {overlapping[i]}, .count = 1};

            if (ways[way](patcher, &plan, finding) && is_gone(patcher->code, finding->address)) {
                finding->outcome = classify(&overlapping[0], finding->address);
                finding->patch_start = start_of(&plan);
                finding->patch_end = end_of(&plan);
                finding->spans_several = plan.count > 1;
                return;
            }
        }
    }
}
