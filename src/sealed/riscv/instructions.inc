/* The paper's cre[x]k and crd[x]k, for assembly files. */
#include "isa.h"

.macro cre key, rd, value, tweak, end=7, start=0
    .insn r SEALED_OPCODE, \key, (\end << 4) | (\start << 1), \rd, \value, \tweak
.endm

.macro crd key, rd, word, tweak, end=7, start=0
    .insn r SEALED_OPCODE, \key, (\end << 4) | (\start << 1) | 1, \rd, \word, \tweak
.endm
