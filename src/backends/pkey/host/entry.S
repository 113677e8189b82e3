/* All of this runs with the vault's key closed, and holds no secret. */
#include "backends/pkey/layout.h"
#include "codescan/safe_sequences.h"

#include <cet.h>
#include <sys/syscall.h>

.macro symbol name
	.globl	\name
	.hidden	\name
\name:
.endm

.macro function name
	.balign	16
	.type	\name, @function
	symbol	\name
	.cfi_startproc
	_CET_ENDBR
.endm

.macro end name
	.cfi_endproc
	.size	\name, . - \name
.endm

	.text

function pc_run_on_stack
	push	%rbp
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset %rbp, 0
	mov	%rsp, %rbp
	.cfi_def_cfa_register %rbp
	mov	%rcx, %rsp
	call	*%rdx
	leave
	.cfi_def_cfa %rsp, 8
	ret
end pc_run_on_stack

/* A step that was interrupted comes back with the registers of the entry that began it. */
function pc_gate_enter
	.irp register, rbx, rbp, r12, r13, r14, r15, rax
	push	%\register
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset %\register, 0
	.endr
	mov	%r8, %rax
	mov	%edx, %r8d
	mov	%ecx, %r9d
	mov	%fs:0, %r10
	xor	%ecx, %ecx
	call	*%rax
	.irp register, rcx, r15, r14, r13, r12, rbp, rbx
	pop	%\register
	.cfi_adjust_cfa_offset -8
	.endr
	ret
end pc_gate_enter

/*
 * Stands in for a `syscall` in libc, and like it changes only rax, rcx and r11.
 * Assumes: the stub has stepped over the red zone.
 */
function pc_hook_entry
	.cfi_undefined %rip
	push	%rbp
	mov	%rsp, %rbp
	.irp register, r9, r8, r10, rdx, rsi, rdi, rax
	push	%\register
	.endr
	mov	%rsp, %rdi
	sub	$512, %rsp
	and	$-16, %rsp
	fxsave64 (%rsp)
	call	pc_hooks_emulate
	fxrstor64 (%rsp)
	lea	-48(%rbp), %rsp
	.irp register, rdi, rsi, rdx, r10, r8, r9, rbp
	pop	%\register
	.endr
	ret
end pc_hook_entry

/* In a ucontext_t. */
#define SAVED(index) (40 + 8 * (index))(%rbx)
#define AT_RBX       11
#define AT_RSP       15
#define AT_RIP       16
#define AT_FLAGS     17
#define AT_STATE     23
#define MASK         296(%rbx)
#define SET_MASK     2
#define RED_ZONE     128
#define TRAP_FLAG    0x100

/*
 * Stands in for rt_sigreturn, which would load PKRU from a frame that the program can write.
 * Assumes: rsp is at the frame's ucontext_t.
 * Guarantees: the registers and the mask are restored, but the vault's keys stay closed.
 */
	.balign	256				/* no check may cross a page */
function pc_signal_return
	.cfi_undefined %rip
	mov	%rsp, %rbx
	/* Signals that wait would otherwise pile up one frame on another, here. */
	lea	pc_signal_unmasked(%rip), %rax
	cmp	SAVED(AT_RIP), %rax
	cmove	SAVED(AT_RBX), %rbx
	mov	%rbx, %rsp
	and	$-16, %rsp
	mov	%rbx, %rdi
	call	pc_signal_prepare_return
	mov	%rax, %r12
	mov	%edx, %r13d
	mov	$SET_MASK, %edi
	lea	MASK, %rsi
	xor	%edx, %edx
	mov	$8, %r10d
	mov	$SYS_rt_sigprocmask, %eax
	syscall
	symbol	pc_signal_unmasked
	mov	SAVED(AT_STATE), %rdi
	test	%r12, %r12
	jz	1f
	mov	%r12d, %eax
	shld	$32, %r12, %rdx
	xrstor64 (%rdi)
	.byte	PC_SAFE_XRSTOR_CHECK
1:	mov	%r13d, %eax
	xor	%ecx, %ecx
	xor	%edx, %edx
	.byte	PC_WRPKRU_BYTES, PC_SAFE_WRPKRU_CHECK
	/* Not by IRET, which QEMU 7.2 turns into a kernel panic. The state there has been loaded. */
	mov	SAVED(AT_RSP), %rax
	sub	$(RED_ZONE + 16), %rax
	mov	SAVED(AT_FLAGS), %rcx
	and	$~TRAP_FLAG, %rcx		/* it would trap after the return, again and again */
	mov	SAVED(AT_RIP), %rdx
	mov	%rcx, (%rax)
	mov	%rdx, 8(%rax)
	push	%rax
	.set	index, 0
	.irp register, r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rax, rdx, rax, rcx
	mov	SAVED(index), %\register	/* rbx's turn is the first of rax's, and comes last */
	.set	index, index + 1
	.endr
	mov	SAVED(AT_RBX), %rbx
	pop	%rsp
	popf
	ret	$RED_ZONE
end pc_signal_return

	.section .note.GNU-stack, "", @progbits
