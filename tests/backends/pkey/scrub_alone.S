/* void scrub(const uint32_t *xcr0, const uint32_t *mxcsr, const uint16_t *x87_control) */
#include "backends/pkey/guard/scrub.h"

	.text
	.globl	scrub
scrub:
	scrub_registers (%rdi), (%rsi), (%rdx)
	ret

	.section .note.GNU-stack, "", @progbits
