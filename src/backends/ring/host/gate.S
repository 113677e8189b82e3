/*
 * The program's side of the enter gate, and of requests to the module. All of this runs in ring 3
 * and holds no secret, so the vault's safety depends on none of it.
 */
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
 * Calls the enter gate once.
 * Assumes: edi is a lane's id, esi is a routine's index or PC_RING_USE_FRAME, and rbx and rbp are
 * saved, since the gate does not keep them.
 * Guarantees: rax and rdx are a struct pc_ring_exit. The floating-point settings, which the gate
 * resets, are kept. They wait in the red zone, which neither a signal frame nor the gate uses.
 */
.macro enter_gate
	stmxcsr	-8(%rsp)
	fnstcw	-4(%rsp)
	lcall	*.Lenter_gate(%rip)
	ldmxcsr	-8(%rsp)
	fldcw	-4(%rsp)
	shl	$32, %rdx			/* the vault's answer comes in edx and ecx */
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

function pc_ring_request
	mov	%rcx, %r8
	movabs	$PC_RING_REQUEST_ADDRESS, %rcx
	mov	(%rcx), %eax			/* faults, and the module sets rax */
	ret
end pc_ring_request

/*
 * The fast path for an empty call (one without arguments), which uses registers and not the frame.
 * It is pc_lane_try(), the gate and pc_lane_release(), in three quarters of the instructions that
 * the compiler needs.
 * Assumes: the arguments of a pc_call_function. rdi is the vault, rsi the place for the result, edx
 * the routine's index, and r8 the number of arguments.
 * Guarantees: the same outcome as pc_call(), to which it jumps if there are arguments or the
 * thread's last lane is taken. Anything but a plain success is finished in step.c.
 */
function pc_ring_call_integers
	test	%r8, %r8
	jnz	privcall_private_call@PLT
	mov	privcall_private_last_lane@gottpoff(%rip), %rax
	mov	%fs:(%rax), %eax		/* every lane is usable, so there is no bound */
	shl	$PC_LANE_SHIFT, %eax
	lea	PC_VAULT_LANE(%rdi, %rax), %r9
	mov	%fs:0, %r10			/* the thread pointer marks the lane's holder */
	xor	%eax, %eax
	lock cmpxchg %r10, (%r9)
	jne	privcall_private_call@PLT
	save	rbx, rbp, rdi, rsi, rdx, r9	/* the last four are a struct pc_ring_empty_call */
	cmpl	$0, PC_VAULT_PAUSED(%rdi)
	jne	.Lpaused
	mov	%edx, %esi
	mov	PC_LANE_ID(%r9), %edi
	enter_gate
	test	%eax, %eax
	jnz	.Lslow_path
	cmp	$PC_LOWEST_ERRNO, %rdx
	jae	.Lslow_path
	.cfi_remember_state
	restore	r9, rcx, rsi, rdi, rbp, rbx	/* rcx takes the index, as rdx has the value */
	mov	%rdx, (%rsi)
	xor	%ecx, %ecx
	xchg	%rcx, (%r9)			/* releases the lane */
	cmpl	$0, PC_VAULT_WAITERS(%rdi)
	jne	pc_ring_wake_waiters
	ret					/* eax is PC_RING_DONE, which is 0 */

	.cfi_restore_state
.Lpaused:
	mov	$PC_RING_REFUSED, %eax
.Lslow_path:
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
