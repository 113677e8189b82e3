/*
 * The part of the call gate that overwrites all registers but the general ones. It is assembly, and
 * has a file of its own so that a test can run it on any CPU.
 *
 * One XRSTOR would do the same, but takes longer than all the rest of a call.
 */
#pragma once

/* Bits of XCR0, which tells the registers that this CPU and kernel give a program. */
#define PC_XCR0_AVX    0x4
#define PC_XCR0_AVX512 0xe0
#define PC_XCR0_APX    0x80000

#ifdef __ASSEMBLER__
/* clang-format off */

/*
 * Assumes: each argument is a place in memory. `xcr0` holds the low half of that register.
 * Guarantees: the x87, vector, mask and APX registers hold nothing of what they did, and the two
 * control registers have the given values. It changes rax and rflags, uses no stack, and may be
 * started again from any point.
 */
.macro scrub_registers xcr0, mxcsr, x87_control
	fnstsw	%ax
	test	%ax, %ax
	jz	1f
	fninit				/* slow, so only if the status word needs it */
1:	emms				/* marks all eight x87 registers as free */
	.rept 7
	fldz
	.endr
	fildl	\xcr0			/* also replaces the last instruction's and operand's address */
	emms
	fldcw	\x87_control
	ldmxcsr	\mxcsr			/* with its status flags */

	testb	$PC_XCR0_AVX, \xcr0
	jnz	2f
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	xorps	%xmm\n, %xmm\n
	.endr
	jmp	3f
2:	vzeroall			/* the first 16, at their full width */

	testb	$PC_XCR0_AVX512, \xcr0
	jz	3f
	.irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
	vpxord	%xmm\n, %xmm\n, %xmm\n	/* zeroes the whole register, as does the next */
	.endr
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	kxorw	%k\n, %k\n, %k\n
	.endr

3:	testl	$PC_XCR0_APX, \xcr0
	jz	4f
	.irp rex2, 0x50, 0x55		/* XOR of each of r16 to r31, which older assemblers lack */
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	.byte	0xd5, \rex2, 0x31, 0xc0 + 9 * \n
	.endr
	.endr
4:
.endm

/* clang-format on */
#endif
