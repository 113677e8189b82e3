/* The paper's cre[x]k and crd[x]k, for assembly files. */
#include "isa.h"

.macro cre key, rd, value, tweak, end=7, start=0
    .insn r SEALED_OPCODE, \key, (\end << 4) | (\start << 1), \rd, \value, \tweak
.endm

.macro crd key, rd, word, tweak, end=7, start=0
    .insn r SEALED_OPCODE, \key, (\end << 4) | (\start << 1) | 1, \rd, \word, \tweak
.endm

/*
 * One link of an interrupt context's chain. The next tweak is the plain value XOR its sealed word,
 * as in the on-line cipher TC3, so it depends on all that came before. The paper's is the plain
 * value alone, which lets two contexts be joined wherever they have an equal register.
 */
.macro seal_link value, tweak, place
    cre KEY_CONTEXT, \tweak, \value, \tweak
    sd \tweak, \place
    xor \tweak, \tweak, \value
.endm

/* The exclusive ors do without a third register. */
.macro unseal_link rd, tweak, place
    ld \rd, \place
    crd KEY_CONTEXT, \tweak, \rd, \tweak
    xor \tweak, \tweak, \rd
    xor \rd, \rd, \tweak
.endm

/* Loads the key whose two words are at `base` + `offset`. It is plain only in t1. */
.macro load_key key, base, offset
    .irp half, 0, 1
    addi t0, \base, \offset + \half * 8
    ld t1, (t0)
    crd KEY_MASTER, t1, t1, t0
    csrw CSR_KEY(\key, \half), t1
    .endr
    li t1, 0
.endm
