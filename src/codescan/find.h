/*
 * Finds the two instructions that can change PKRU, at any byte offset. The three bytes that
 * identify one are an occurrence, or a stray, whether or not the compiler meant them as that.
 *
 * Built with -ffreestanding or PC_FIND_SSE2_ONLY, find.c refers to nothing outside itself and has
 * no writable data. Otherwise it reads the compiler's record of the CPU, to use AVX2. No function
 * reads outside code[0..size).
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum pc_stray_kind {
    PC_STRAY_WRPKRU,
    PC_STRAY_XRSTOR,
};

#define PC_STRAY_SIZE 3

static inline const char *pc_stray_name(enum pc_stray_kind kind)
{
    return kind == PC_STRAY_WRPKRU ? "wrpkru" : "xrstor";
}

/*
 * The offset, at or after `from`, of the next 0F 01 EF, or 0F AE with a ModRM byte of reg 5 and
 * mod other than 3; `size` if there is none. `kind` may be NULL.
 */
size_t pc_find_next(const unsigned char *code, size_t size, size_t from, enum pc_stray_kind *kind);

/*
 * Whether the occurrence at `offset` is followed, within its page, by the check in
 * safe_sequences.h. `address` is where code[0] runs.
 *
 * In 32-bit mode, which any program can enter, the prefix 67 gives an XRSTOR 16-bit addressing and
 * so perhaps another length. Such an XRSTOR is safe only if the bytes before it, in `code` and in
 * its page, rule that prefix out. No check holds in a 16-bit segment: deny modify_ldt.
 */
bool pc_find_is_safe(const unsigned char *code, size_t size, size_t offset, uint64_t address);

/* The offset, at or after `from`, of the next occurrence that is not safe; `size` if none. */
size_t pc_find_unsafe(const unsigned char *code, size_t size, size_t from, uint64_t address);
