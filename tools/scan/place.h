/* Where an occurrence lies among the instructions that its function was meant to have. */
#pragma once

#include "codescan/decoder.h"
#include "scan/space.h"

enum pc_place_kind {
    PC_PLACE_UNDECODED,
    PC_PLACE_WHOLE,
    PC_PLACE_ACROSS,
    PC_PLACE_OPERAND,
};

struct pc_scan_place {
    enum pc_place_kind kind;
    const char *instruction;      /* the mnemonic of the one that holds the first byte */
    const char *next_instruction; /* for PC_PLACE_ACROSS, if it decodes */
    enum pc_field field;          /* for PC_PLACE_OPERAND */
};

/* How far decoding has come, so that a function with many occurrences is decoded once. */
struct pc_cursor {
    uint64_t function;
    uint64_t instruction;
};

/* Decodes from `function` up to `address`. A cursor starts as zeros, and serves one space. */
struct pc_scan_place pc_place_of(const struct pc_space *space, struct pc_cursor *cursor,
                                 uint64_t function, uint64_t address);
