/* Assembles a trampoline, and notes for each instruction how to unwind from it. */
#pragma once

#include "codescan/report.h"
#include "codescan/zydis.h"

#define PC_TRAMPOLINE_MAX_SIZE 256
#define PC_TRAMPOLINE_MAX_ROWS 48

struct pc_trampoline {
    uint64_t address;
    unsigned char bytes[PC_TRAMPOLINE_MAX_SIZE];
    size_t size;
    struct pc_unwind_row rows[PC_TRAMPOLINE_MAX_ROWS];
    size_t row_count;
    struct pc_unwind_row state; /* before the next instruction */
    ZydisRegister saved[2];
    bool failed; /* once it is set, nothing more is added */
};

/* Each pc_emit function adds to the trampoline. These bytes are whole instructions. */
void pc_emit_bytes(struct pc_trampoline *trampoline, const unsigned char *bytes, size_t size);
#define PC_EMIT(trampoline, ...)                                                                   \
    pc_emit_bytes(trampoline, (const unsigned char[]){__VA_ARGS__},                                \
                  sizeof((const unsigned char[]){__VA_ARGS__}))

void pc_emit_request(struct pc_trampoline *trampoline, const ZydisEncoderRequest *request);
/* Adds one instruction, whose four bytes at `field` are to lead to `target`. */
void pc_emit_relative(struct pc_trampoline *trampoline, const unsigned char *bytes, size_t size,
                      size_t field, uint64_t target);
void pc_emit_jump(struct pc_trampoline *trampoline, uint64_t target);

/* Steps over the red zone and saves a register, one of rax to rdi. Flags stay as they are. */
void pc_emit_save_register(struct pc_trampoline *trampoline, ZydisRegister whole);
void pc_emit_restore_registers(struct pc_trampoline *trampoline);

/* Whether all went well, and it has no unsafe occurrence. */
bool pc_trampoline_is_clean(const struct pc_trampoline *trampoline);
