/* Adds instructions to a trampoline, each with its unwind row. */
#include "codescan/patch/trampoline.h"

#include "codescan/code.h"
#include "codescan/decoder.h"
#include "codescan/opcodes.h"
#include "codescan/unwind.h"

#include <string.h>

static void emit_one(struct pc_trampoline *trampoline, const unsigned char *bytes, size_t size)
{
    if (size == 0 || size > sizeof trampoline->bytes - trampoline->size ||
        trampoline->row_count == PC_TRAMPOLINE_MAX_ROWS)
        trampoline->failed = true;
    if (trampoline->failed)
        return;
    trampoline->state.address = trampoline->address + trampoline->size;
    trampoline->state.size = (uint8_t)size;
    trampoline->rows[trampoline->row_count++] = trampoline->state;
    memcpy(trampoline->bytes + trampoline->size, bytes, size);
    trampoline->size += size;
}

void pc_emit_bytes(struct pc_trampoline *trampoline, const unsigned char *bytes, size_t size)
{
    struct pc_decoded decoded;

    for (size_t at = 0; at < size; at += decoded.info.length) {
        if (!pc_zydis_decode(bytes + at, size - at, 0, &decoded)) {
            trampoline->failed = true;
            return;
        }
        emit_one(trampoline, bytes + at, decoded.info.length);
    }
}

void pc_emit_request(struct pc_trampoline *trampoline, const ZydisEncoderRequest *request)
{
    unsigned char bytes[PC_MAX_INSTRUCTION_SIZE];

    emit_one(trampoline, bytes,
             pc_zydis_encode(*request, trampoline->address + trampoline->size, bytes));
}

void pc_emit_relative(struct pc_trampoline *trampoline, const unsigned char *bytes, size_t size,
                      size_t field, uint64_t target)
{
    unsigned char moved[PC_MAX_INSTRUCTION_SIZE];

    memcpy(moved, bytes, size);
    if (!pc_store_offset(moved + field, trampoline->address + trampoline->size + size, target))
        trampoline->failed = true;
    emit_one(trampoline, moved, size);
}

void pc_emit_jump(struct pc_trampoline *trampoline, uint64_t target)
{
    static const unsigned char jump[PC_JUMP_SIZE] = {PC_OPCODE_JUMP};

    pc_emit_relative(trampoline, jump, sizeof jump, 1, target);
}

void pc_emit_save_register(struct pc_trampoline *trampoline, ZydisRegister whole)
{
    /* DWARF numbers rax, rcx, rdx, rbx, rsp, rbp, rsi and rdi in an order of its own. */
    static const uint8_t dwarf_numbers[] = {0, 2, 1, 3, 7, 6, 4, 5};
    struct pc_unwind_row *state = &trampoline->state;
    uint8_t number = (uint8_t)(whole - ZYDIS_REGISTER_RAX);

    if (number >= sizeof dwarf_numbers || state->saved_count == sizeof state->saved) {
        trampoline->failed = true;
        return;
    }
    if (state->saved_count == 0) {
        PC_EMIT(trampoline, 0x48, 0x8d, 0x64, 0x24, 0x80); /* lea -128(%rsp),%rsp */
        state->depth += PC_RED_ZONE_SIZE;
    }
    PC_EMIT(trampoline, PC_OPCODE_PUSH + number);
    state->depth += 8;
    trampoline->saved[state->saved_count] = whole;
    state->saved[state->saved_count++] = dwarf_numbers[number];
}

void pc_emit_restore_registers(struct pc_trampoline *trampoline)
{
    struct pc_unwind_row *state = &trampoline->state;

    if (state->saved_count == 0)
        return;
    for (; state->saved_count > 0; state->saved_count--, state->depth -= 8)
        PC_EMIT(trampoline,
                PC_OPCODE_POP + (trampoline->saved[state->saved_count - 1] - ZYDIS_REGISTER_RAX));
    PC_EMIT(trampoline, 0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0); /* lea 128(%rsp),%rsp */
    state->depth -= PC_RED_ZONE_SIZE;
}

bool pc_trampoline_is_clean(const struct pc_trampoline *trampoline)
{
    return !trampoline->failed && pc_find_unsafe(trampoline->bytes, trampoline->size, 0,
                                                 trampoline->address) == trampoline->size;
}
