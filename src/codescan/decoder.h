/* Decodes x86-64 with Zydis, which is loaded on first use: most programs never need it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PC_MAX_INSTRUCTION_SIZE 15

/* The parts of an instruction, in the order of its bytes. */
enum pc_field {
    PC_FIELD_OPCODE, /* with its prefixes */
    PC_FIELD_MODRM,
    PC_FIELD_SIB,
    PC_FIELD_DISPLACEMENT,
    PC_FIELD_IMMEDIATE,
    PC_FIELD_BRANCH_OFFSET,
};

struct pc_instruction {
    const char *mnemonic; /* in lower case */
    uint8_t length;
    bool changes_rights;                     /* it is a WRPKRU or an XRSTOR */
    uint8_t fields[PC_MAX_INSTRUCTION_SIZE]; /* the enum pc_field of each byte */
};

/*
 * Calls dlopen until it has once succeeded, from any thread. Fails with -ENOPKG, and a message for
 * privcall_error() that names the package, if Zydis is absent or was so when privcall was built.
 */
int pc_decoder_load(void);

/* False if the bytes are no instruction, or pc_decoder_load() has not succeeded. */
bool pc_decode(const unsigned char *bytes, size_t size, struct pc_instruction *instruction);
