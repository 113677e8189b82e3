/* All of this runs in ring 3 and holds no secret. */
#include "backends/ring/host/gate.h"

#include <cet.h>

.macro function name
	.globl	\name
	.hidden	\name
	.type	\name, @function
	.balign	16
\name:
	.cfi_startproc
	_CET_ENDBR
.endm

.macro end name
	.cfi_endproc
	.size	\name, . - \name
.endm

.macro save registers:vararg
	.irp register, \registers
	push	%\register
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset %\register, 0
	.endr
.endm

.macro restore registers:vararg
	.irp register, \registers
	pop	%\register
	.cfi_adjust_cfa_offset -8
	.cfi_restore %\register
	.endr
.endm

/*
 * Assumes: edi and esi are set for the gate, and rbx and rbp are saved.
 * Guarantees: rax and rdx are a struct pc_ring_exit, and the floating-point settings are kept.
 * They lie in the red zone, which a signal frame spares and the gate does not use.
 */
.macro enter_gate
	stmxcsr	-8(%rsp)
	fnstcw	-4(%rsp)
	lcall	*.Lenter_gate(%rip)
	ldmxcsr	-8(%rsp)
	fldcw	-4(%rsp)
	shl	$32, %rdx
	mov	%ecx, %ecx
	or	%rcx, %rdx
.endm

	.text

function pc_ring_enter
	save	rbx, rbp
	enter_gate
	restore	rbp, rbx
	ret
end pc_ring_enter

function pc_ring_order
	mov	%rcx, %r8
	movabs	$PC_RING_DOORBELL, %rcx
	mov	(%rcx), %eax
	ret
end pc_ring_order

/*
 * A pc_call_function. A call without arguments travels in registers, and never meets the frame.
 * This is pc_lane_try(), the gate and pc_lane_release(), in three quarters of the instructions that
 * the compiler needs. All but plain success is left to C.
 */
function pc_ring_call_integers
	test	%r8, %r8
	jnz	privcall_private_call@PLT
	mov	privcall_private_last_lane@gottpoff(%rip), %rax
	mov	%fs:(%rax), %eax		/* every lane is usable, so there is no bound */
	shl	$PC_LANE_SHIFT, %eax
	lea	PC_VAULT_LANE(%rdi, %rax), %r9
	mov	%fs:0, %r10
	xor	%eax, %eax
	lock cmpxchg %r10, (%r9)
	jne	privcall_private_call@PLT
	save	rbx, rbp, rdi, rsi, rdx, r9	/* the last four are a struct pc_ring_empty_call */
	cmpl	$0, PC_VAULT_PAUSED(%rdi)
	jne	.Lpaused
	mov	%edx, %esi
	mov	PC_LANE_KEY(%r9), %edi
	enter_gate
	test	%eax, %eax
	jnz	.Lslowly
	cmp	$PC_LOWEST_ERRNO, %rdx
	jae	.Lslowly
	.cfi_remember_state
	restore	r9, rcx, rsi, rdi, rbp, rbx
	mov	%rdx, (%rsi)
	xor	%ecx, %ecx
	xchg	%rcx, (%r9)
	cmpl	$0, PC_VAULT_WAITERS(%rdi)
	jne	pc_ring_wake_waiters
	ret

	.cfi_restore_state
.Lpaused:
	mov	$PC_RING_REFUSED, %eax
.Lslowly:
	mov	%rsp, %rdi
	mov	%eax, %esi
	save	rax				/* aligns the stack */
	call	pc_ring_continue_empty_call
	restore	rcx, r9, rdx, rsi, rdi, rbp, rbx
	ret
end pc_ring_call_integers

	.section .rodata
	.balign	8
.Lenter_gate:
	.long	0
	.word	PC_RING_ENTER_GATE

	.section .note.GNU-stack, "", @progbits
