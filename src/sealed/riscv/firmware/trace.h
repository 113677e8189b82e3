/* What firmware-trace.elf adds: a line for each operation, and a count of instructions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct operation {
    unsigned key, start, end;
    bool decrypts;
};

#ifdef SEALED_TRACE
/* Of user and supervisor mode, since reset. entry.S keeps it up to date. */
extern uint64_t instructions_outside;

void trace_from_now_on(void);
void trace_operation(struct operation op, uint64_t tweak, uint64_t plain);
void trace_key_write(uint64_t key);

/* Carries out a marker, or a use of the held clock. False means that `bits` is neither. */
bool trace_emulate(uint32_t bits, uint64_t registers[32]);
#else
#define trace_operation(op, tweak, plain) ((void)0)
#define trace_key_write(key)              ((void)0)
#define trace_emulate(bits, registers)    false
#endif
