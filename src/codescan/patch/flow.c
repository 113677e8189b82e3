/* Decodes a function from start to end, follows its branches, and marks what each byte is. */
#include "codescan/patch/flow.h"

#include "codescan/opcodes.h"
#include "codescan/patch/references.h"

#include <stdlib.h>

#define MAX_FUNCTION_SIZE (16 << 20)
#define MAX_PADDING_SIZE  63

enum mark {
    STARTS = 1 << 0,       /* an instruction starts here */
    IS_TARGET = 1 << 1,    /* a direct branch in this function leads here */
    IS_REACHED = 1 << 2,   /* a path of direct branches leads here from the entry */
    IS_ADDRESSED = 1 << 3, /* an operand has this address, as it would that of data */
    IS_UNUSUAL = 1 << 4,   /* no compiler puts this instruction in a program */
};

static bool holds(const struct pc_flow *flow, uint64_t address)
{
    return flow->start <= address && address < flow->end;
}

static uint8_t *mark_at(const struct pc_flow *flow, uint64_t address)
{
    return &flow->marks[address - flow->start];
}

static bool decode_at(const struct pc_flow *flow, uint64_t address, struct pc_decoded *decoded)
{
    return pc_zydis_decode(flow->bytes + (address - flow->start), flow->end - address, address,
                           decoded);
}

bool pc_falls_through(const struct pc_decoded *decoded)
{
    ZydisMnemonic mnemonic = decoded->info.mnemonic;

    return mnemonic != ZYDIS_MNEMONIC_JMP && mnemonic != ZYDIS_MNEMONIC_RET &&
           mnemonic != ZYDIS_MNEMONIC_UD2 && mnemonic != ZYDIS_MNEMONIC_HLT;
}

static void mark_inside(struct pc_flow *flow, uint64_t address, enum mark mark)
{
    if (address != flow->start && holds(flow, address))
        *mark_at(flow, address) |= mark;
}

static void mark_instruction(struct pc_flow *flow, const struct pc_decoded *decoded)
{
    const ZydisDecodedInstruction *info = &decoded->info;

    *mark_at(flow, decoded->address) |= STARTS;
    if (info->meta.category == ZYDIS_CATEGORY_IO ||
        info->meta.category == ZYDIS_CATEGORY_IOSTRINGOP ||
        ((info->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) && pc_falls_through(decoded)))
        *mark_at(flow, decoded->address) |= IS_UNUSUAL;

    if (pc_is_direct_branch(decoded)) {
        uint64_t target = pc_relative_target(decoded);
        mark_inside(flow, target, IS_TARGET);
        /* A call over some bytes is a way to get their address. */
        if (info->mnemonic == ZYDIS_MNEMONIC_CALL && target > decoded->address &&
            holds(flow, target))
            mark_inside(flow, pc_decoded_end(decoded), IS_ADDRESSED);
    } else if (pc_is_relative(decoded)) {
        mark_inside(flow, pc_relative_target(decoded), IS_ADDRESSED);
    } else if (flow->object->header.e_type != ET_DYN) {
        mark_inside(flow, (uint64_t)info->raw.disp.value, IS_ADDRESSED);
        mark_inside(flow, info->raw.imm[0].value.u, IS_ADDRESSED);
    }
    if (info->mnemonic == ZYDIS_MNEMONIC_JMP && !pc_is_relative(decoded))
        flow->has_hidden_entries = true;
}

static bool decode_all(struct pc_flow *flow)
{
    struct pc_decoded decoded;

    for (uint64_t at = flow->start; at < flow->end; at = pc_decoded_end(&decoded)) {
        if (!decode_at(flow, at, &decoded))
            return false;
        mark_instruction(flow, &decoded);
    }
    /* A branch into an instruction shows a wrong decoding, but old libcs branch over LOCK. */
    for (size_t i = 1; i < flow->end - flow->start; i++)
        if ((flow->marks[i] & (IS_TARGET | STARTS)) == IS_TARGET &&
            !((flow->marks[i - 1] & STARTS) && flow->bytes[i - 1] == PC_PREFIX_LOCK))
            return false;
    return true;
}

static bool follow_paths(struct pc_flow *flow)
{
    /* Each instruction is visited once, and a branch takes two bytes or more. */
    uint32_t *pending = calloc((flow->end - flow->start) / 2 + 1, sizeof *pending);
    struct pc_decoded decoded;

    if (pending == NULL)
        return false;
    for (size_t count = 1; count > 0;) {
        uint64_t at = flow->start + pending[--count];

        while (holds(flow, at) && (*mark_at(flow, at) & (STARTS | IS_REACHED)) == STARTS &&
               decode_at(flow, at, &decoded)) {
            *mark_at(flow, at) |= IS_REACHED;
            if (pc_is_direct_branch(&decoded) && holds(flow, pc_relative_target(&decoded)))
                pending[count++] = (uint32_t)(pc_relative_target(&decoded) - flow->start);
            if (!pc_falls_through(&decoded))
                break;
            at = pc_decoded_end(&decoded);
        }
    }
    free(pending);
    for (size_t i = 0; i < flow->end - flow->start; i++)
        if (!(flow->marks[i] & IS_REACHED) && (flow->marks[i] & (IS_ADDRESSED | IS_UNUSUAL)))
            flow->may_hold_data = true;
    return true;
}

bool pc_flow_open(struct pc_flow *flow, const struct pc_object *object, uint64_t bias,
                  const struct pc_function *function)
{
    uint64_t size = function->end - function->start;
    size_t available;

    *flow = (struct pc_flow){
        .object = object,
        .bias = bias,
        .function = *function,
        .start = function->start + bias,
        .end = function->end + bias,
        .bytes = pc_object_bytes(object, function->start, &available),
        .has_hidden_entries = function->has_landing_pads || function->is_fragment,
    };
    if (size == 0 || size > available || size > MAX_FUNCTION_SIZE)
        return true;
    if ((flow->marks = calloc(size, 1)) == NULL)
        return false;
    flow->decodes = decode_all(flow);
    return !flow->decodes || follow_paths(flow);
}

static bool is_surely_code(const struct pc_flow *flow, uint64_t address)
{
    if (!(*mark_at(flow, address) & IS_REACHED))
        return flow->has_hidden_entries && !flow->may_hold_data;
    /* The path here may run on from a call that never returns, into data. */
    for (; address > flow->start && !(*mark_at(flow, address) & IS_TARGET); address--)
        if (*mark_at(flow, address) & IS_ADDRESSED)
            return false;
    return true;
}

static bool has_inner_mark(const struct pc_flow *flow, uint64_t start, uint64_t end)
{
    for (uint64_t at = start + 1; at < end; at++)
        if (*mark_at(flow, at) & (IS_TARGET | IS_ADDRESSED))
            return true;
    return false;
}

static bool is_referred_to(const struct pc_flow *flow, uint64_t start, uint64_t end)
{
    return pc_code_refers_to(flow->object, start - flow->bias, end - flow->bias);
}

bool pc_flow_instruction(const struct pc_flow *flow, uint64_t address, struct pc_decoded *decoded)
{
    if (!flow->decodes || !holds(flow, address))
        return false;
    while (!(*mark_at(flow, address) & STARTS))
        address--;
    return decode_at(flow, address, decoded) && is_surely_code(flow, address) &&
           !has_inner_mark(flow, address, pc_decoded_end(decoded)) &&
           !is_referred_to(flow, address + 1, pc_decoded_end(decoded));
}

bool pc_flow_has_one_entry(const struct pc_flow *flow, uint64_t start, uint64_t end)
{
    return !flow->has_hidden_entries && !has_inner_mark(flow, start, end) &&
           !is_referred_to(flow, start + 1, end) &&
           !pc_data_points_to(flow->object, start + 1 - flow->bias, end - flow->bias);
}

static bool is_all_nops_or_traps(const struct pc_object *object, uint64_t start, uint64_t end)
{
    struct pc_decoded decoded;

    for (uint64_t at = start; at < end; at = pc_decoded_end(&decoded))
        if (!pc_decode_in_object(object, at, end, &decoded) ||
            (decoded.info.mnemonic != ZYDIS_MNEMONIC_NOP &&
             decoded.info.mnemonic != ZYDIS_MNEMONIC_INT3))
            return false;
    return true;
}

bool pc_flow_padding(const struct pc_flow *flow, size_t index, uint64_t *start, uint64_t *end)
{
    const struct pc_object *object = flow->object;
    struct pc_function before, after;
    struct pc_decoded last;

    if (!pc_object_function_by_index(object, index, &before) ||
        !pc_object_function_by_index(object, index + 1, &after) || after.start <= before.end ||
        after.start - before.end > MAX_PADDING_SIZE)
        return false;
    *start = before.end + flow->bias;
    *end = after.start + flow->bias;
    return is_all_nops_or_traps(object, before.end, after.start) &&
           pc_decode_up_to(object, before.end - 1, &last) && !pc_falls_through(&last) &&
           !is_referred_to(flow, *start, *end);
}
