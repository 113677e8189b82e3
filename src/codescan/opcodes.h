/* The bytes of x86-64 machine code that the rewriter writes or looks for. */
#pragma once

enum {
    PC_OPCODE_ESCAPE = 0x0f, /* the first byte of a two-byte opcode */
    PC_OPCODE_PUSH = 0x50,   /* plus a register's number */
    PC_OPCODE_POP = 0x58,    /* plus a register's number */
    PC_OPCODE_PUSH_CONSTANT = 0x68,
    PC_OPCODE_SHORT_JUMP_IF = 0x70, /* plus a condition, in the low four bits */
    PC_OPCODE_JUMP_IF = 0x80,       /* likewise, after PC_OPCODE_ESCAPE */
    PC_OPCODE_NOP = 0x90,
    PC_OPCODE_PUSHF = 0x9c,
    PC_OPCODE_POPF = 0x9d,
    PC_OPCODE_MOVE_CONSTANT = 0xb8, /* plus a register's number */
    PC_OPCODE_INT3 = 0xcc,
    PC_OPCODE_LOOPNE = 0xe0, /* LOOPE, LOOP and JRCXZ follow it */
    PC_OPCODE_JRCXZ = 0xe3,
    PC_OPCODE_CALL = 0xe8,
    PC_OPCODE_JUMP = 0xe9,
    PC_OPCODE_SHORT_JUMP = 0xeb,

    PC_PREFIX_REX_W = 0x48,
    PC_PREFIX_LOCK = 0xf0,
};

#define PC_JUMP_SIZE       5
#define PC_SHORT_JUMP_SIZE 2
