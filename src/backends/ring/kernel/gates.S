/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The two gates, in ring 1, and the interrupt stubs, in ring 0. To the kernel this is data: a copy
 * runs at PC_GATE_AREA, and only on the user page tables of a process that has a vault.
 *
 * From the enter gate until control is back in ring 3, four registers that 32-bit code cannot name
 * hold the way back: r8 the caller's rip, r9 its rsp, r10 its GS base, r11 the lane's record.
 * Any interrupt ends a stay in ring 1 or 2, so one gate stack for each CPU is enough.
 */
#include <asm/processor-flags.h>
#include <asm/segment.h>
#include <asm/trapnr.h>

#include "layout.h"

#define AT(offset) (.Lbase + (offset))(%rip)

#define DR6_CLEAR    0xffff0ff0
#define PF_PRESENT   1
#define FOR_KERNEL   0x100 /* added to a vector that the kernel must see */
#define CPU_BITS     0xfff /* of the limit of __CPUNODE_SEG */

/* The stack once a stub has pushed its two words. */
#define VECTOR 0
#define ERROR  8
#define RIP    16
#define CS     24
#define FLAGS  32
#define RSP    40
#define TOP    56

/* XRSTOR takes the upper half of its mask from edx, but machine.c has checked that XCR0 has none. */
.macro reset_fpu
	mov	$PC_FPU_PARTS, %eax
	xrstor	AT(PC_AT_CLEAN_FPU)
.endm

.macro load_vault_segments
	mov	.Lflat_data(%rip), %ds
	mov	.Lflat_data(%rip), %es
	mov	.Lflat_data(%rip), %gs
	mov	PC_LANE_TLS(%r11), %eax
	wrgsbase %rax
.endm

.macro clear registers:vararg
	.irp register, \registers
	xor	%\register, %\register
	.endr
.endm

	.section .rodata
	.balign	4096
	.globl	pc_gate_code
pc_gate_code:
.Lbase:

/*
 * The enter gate.
 * Assumes: nothing of any register or flag. The CPU has pushed the caller on this CPU's record.
 * Guarantees: ring 2 runs on a lane that no other CPU has, from the lane's own entry point or its
 * own saved state, with no flag, segment or FPU setting of the caller's.
 */
	.org	PC_AT_ENTER
	testb	$1, 8(%rsp)
	jz	.Lexit				/* for ring 2, this is just another way out */
	mov	(%rsp), %r8
	mov	16(%rsp), %r9
	rdgsbase %r10
	sub	AT(PC_AT_DOOR + PC_DOOR_FIRST_KEY), %edi
	cmp	AT(PC_AT_DOOR + PC_DOOR_LANES), %edi
	jae	.Lrefuse
	shl	$12, %edi
	lea	AT(PC_AT_LANES), %r11
	add	%rdi, %r11
.Llane_known:
	pushq	$X86_EFLAGS_IF
	popfq
	xor	%eax, %eax
	lock cmpxchg %esp, PC_LANE_STATE(%r11)
	jne	.Lresume
	load_vault_segments
	reset_fpu
	lea	PC_LANE_ENTRY(%r11), %rsp
	lretq

.Lresume:
	mov	$PC_LANE_SUSPENDED, %eax
	lea	PC_LANE_SUSPENDED(%rsp), %ecx
	lock cmpxchg %ecx, PC_LANE_STATE(%r11)
	jne	.Lrefuse
	load_vault_segments
	mov	$PC_FPU_PARTS, %eax
	xrstor	PC_LANE_FPU(%r11)
	pushq	$PC_VAULT_SS
	pushq	PC_LANE_ESP(%r11)
	pushq	PC_LANE_FLAGS(%r11)
	pushq	$PC_VAULT_CS
	pushq	PC_LANE_EIP(%r11)
	mov	PC_LANE_EAX(%r11), %eax
	mov	PC_LANE_EBX(%r11), %ebx
	mov	PC_LANE_ECX(%r11), %ecx
	mov	PC_LANE_EDX(%r11), %edx
	mov	PC_LANE_ESI(%r11), %esi
	mov	PC_LANE_EDI(%r11), %edi
	mov	PC_LANE_EBP(%r11), %ebp
	iretq

.Lrefuse:
	mov	$PC_RING_REFUSED, %eax
	lretq

.Lflat_data:
	.word	__USER_DS

/*
 * The exit gate.
 * Assumes: ring 2 called, so r8 to r11 are as the enter gate left them on this CPU.
 * Guarantees: the lane is idle, and the caller goes on in ring 3 with no register of the vault's
 * but ecx and edx, which are its answer.
 */
	.org	PC_AT_EXIT, 0xcc
.Lexit:
	reset_fpu
	wrgsbase %r10
	movl	$PC_LANE_IDLE, PC_LANE_STATE(%r11)
	clear	ebx, esi, edi, ebp, eax		/* eax is PC_RING_DONE */
	pushq	$__USER_DS
	push	%r9
	pushq	$__USER_CS
	push	%r8
	lretq

/*
 * Every interrupt or exception in ring 1 or 2 comes here, in ring 0.
 * Assumes: interrupts are off, and GS and CR3 are still the program's.
 * Guarantees: the kernel sees the event, if at all, as one in ring 3 just after the call of the
 * enter gate, with blank registers. Ring 2's state is in the lane's record.
 */
.Lleave:
	cmpl	$X86_TRAP_DB, VECTOR(%rsp)
	je	.Lignore_debug_trap
	testb	$1, CS(%rsp)
	jnz	.Lleave_gate

	mov	%eax, PC_LANE_EAX(%r11)
	mov	%ebx, PC_LANE_EBX(%r11)
	mov	%ecx, PC_LANE_ECX(%r11)
	mov	%edx, PC_LANE_EDX(%r11)
	mov	%esi, PC_LANE_ESI(%r11)
	mov	%edi, PC_LANE_EDI(%r11)
	mov	%ebp, PC_LANE_EBP(%r11)
	.irp field, VECTOR, ERROR
	mov	\field(%rsp), %eax
	mov	%eax, (PC_LANE_VECTOR + \field / 2)(%r11)
	.endr
	mov	RIP(%rsp), %eax
	mov	%rax, PC_LANE_EIP(%r11)
	mov	FLAGS(%rsp), %eax
	mov	%rax, PC_LANE_FLAGS(%r11)
	mov	RSP(%rsp), %eax
	mov	%rax, PC_LANE_ESP(%r11)
	mov	$PC_FPU_PARTS, %eax
	xsave	PC_LANE_FPU(%r11)
	mov	$PC_RING_TRAPPED, %esi
	testl	$FOR_KERNEL, VECTOR(%rsp)
	jz	1f
	mov	$PC_RING_INTERRUPTED, %esi
1:	mov	%esi, PC_LANE_STATE(%r11)
	wrgsbase %r10
	clear	ecx, edx
	jmp	.Lback_to_ring_3

/* A gate that was interrupted on its way in is undone. One on its way out is finished. */
.Lleave_gate:
	mov	$__CPUNODE_SEG, %eax
	lsl	%eax, %eax
	and	$CPU_BITS, %eax
	shl	$PC_CPU_SHIFT, %eax
	lea	AT(PC_AT_CPUS + PC_CPU_CALLER), %rdi
	add	%rax, %rdi
	mov	$PC_RING_DONE, %esi
	testb	$1, 8(%rdi)
	jnz	1f
	mov	$PC_LANE_IDLE, %ebx
	jmp	.Lrelease_lane

1:	mov	(%rdi), %r8
	mov	16(%rdi), %r9
	mov	$PC_RING_AGAIN, %esi
	clear	ecx, edx
	lea	.Llane_known(%rip), %rax
	cmp	%rax, RIP(%rsp)
	jb	.Lback_to_ring_3
	lea	.Lrefuse(%rip), %rax
	cmp	%rax, RIP(%rsp)
	jae	.Lback_to_ring_3
	mov	PC_LANE_STATE(%r11), %ebx
	and	$PC_LANE_SUSPENDED, %ebx

.Lrelease_lane:
	wrgsbase %r10
	mov	PC_LANE_STATE(%r11), %eax
	and	$~PC_LANE_SUSPENDED, %eax
	cmp	%edi, %eax
	jne	.Lback_to_ring_3
	mov	%ebx, PC_LANE_STATE(%r11)

/* esi is the result. Nothing may stay on the stack: the kernel keeps a flag on the one for NMIs. */
.Lback_to_ring_3:
	reset_fpu
	mov	%esi, %eax
	mov	VECTOR(%rsp), %r11d
	movq	$0, VECTOR(%rsp)
	movq	$0, ERROR(%rsp)
	add	$TOP, %rsp
	/* QEMU 7.2 runs a gate at privilege 0, so it has not changed stacks. rdi is then set. */
	bt	$PC_GATE_AREA_BIT, %rsp
	jnc	1f
	mov	(PC_CPU_ENTRY_STACK - PC_CPU_CALLER)(%rdi), %rsp
1:	pushq	$__USER_DS
	push	%r9
	pushq	$(X86_EFLAGS_IF | X86_EFLAGS_FIXED)
	pushq	$__USER_CS
	push	%r8
	clear	ebx, esi, edi, ebp
	btr	$8, %r11d			/* FOR_KERNEL */
	jc	1f
	xor	%r11d, %r11d
	iretq
1:	imul	$PC_STUB_SIZE, %r11d
	lea	AT(PC_AT_STUBS), %r10
	add	%r10, %r11
	jmp	*%r11				/* the same stub, which now finds a frame of ring 3 */

/* A single step or a breakpoint that anyone heard of would trace the vault. */
.Lignore_debug_trap:
	mov	%rax, VECTOR(%rsp)
	mov	$DR6_CLEAR, %eax
	mov	%rax, %dr6
	andl	$~X86_EFLAGS_TF, FLAGS(%rsp)
	orl	$X86_EFLAGS_RF, FLAGS(%rsp)
	pop	%rax
	add	$8, %rsp
	iretq

/* A page fault tells ring 3 whether the page was present, which would map out the vault. */
.Lpage_fault:
	testb	$3, 16(%rsp)
	jz	2f
	push	%rax
	mov	%cr2, %rax
	shr	$32, %rax
	jnz	1f
	andb	$~PF_PRESENT, 8(%rsp)
1:	pop	%rax
2:	jmp	*AT(PC_AT_HANDLERS + 8 * X86_TRAP_PF)

/* One stub for each vector. Rings 0 and 3, whose two bits have even parity, go straight on. */
	.set	vector, 0
	.rept	256
	.org	PC_AT_STUBS + vector * PC_STUB_SIZE, 0xcc
	.set	has_error, vector < 32 && (0x60227d00 >> (vector & 31)) & 1
	.set	is_external, vector == X86_TRAP_NMI || vector == X86_TRAP_MC || \
			     vector == X86_TRAP_SPURIOUS || (vector >= 32 && vector != 0x80)
	.if	vector != X86_TRAP_DF
	testb	$3, (8 + 8 * has_error)(%rsp)
	jnp	1f
	.endif
	.if	vector == X86_TRAP_PF
	jmp	.Lpage_fault
	.else
	jmp	*AT(PC_AT_HANDLERS + 8 * vector)
	.endif
1:	.if	!has_error
	pushq	$0
	.endif
	.if	is_external
	pushq	$(vector + FOR_KERNEL)
	.else
	pushq	$vector
	.endif
	jmp	.Lleave
	.set	vector, vector + 1
	.endr
	.org	PC_AT_HANDLERS, 0xcc
