/* The library's own assembly. All of it runs with the vault's key closed, and holds no secret. */
#include "asm_offsets.h"
#include "backends/pkey/layout.h"
#include "codescan/safe_sequences.h"

#include <cet.h>
#include <sys/syscall.h>

#define FXSAVE_SIZE 512
#define TRAP_FLAG   0x100

/* A field of the ucontext_t that rbx points to. */
#define SAVED(field) CONTEXT_##field(%rbx)

.macro function name
	.balign	16
	.globl	\name
	.hidden	\name
	.type	\name, @function
\name:
	.cfi_startproc
	_CET_ENDBR
.endm

.macro end name
	.cfi_endproc
	.size	\name, . - \name
.endm

	.text

/*
 * int pc_run_on_stack(a, b, function, stack_top)
 * Assumes: stack_top is aligned to 16 bytes.
 * Guarantees: returns function(a, b), which has run on that stack.
 */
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

/*
 * Takes the place of a SYSCALL in libc or the loader: a stub from hooks.c calls it.
 * Assumes: the registers are set for the system call, and the stub has stepped over the red zone.
 * Guarantees: rax is the result of pc_hooks_emulate(). Like SYSCALL, it keeps the other general
 * registers but rcx and r11, and the x87 and SSE state.
 */
function pc_hook_entry
	.cfi_undefined %rip
	push	%rbp
	mov	%rsp, %rbp
	.irp register, r9, r8, r10, rdx, rsi, rdi, rax
	push	%\register
	.endr
	mov	%rsp, %rdi			/* an array: the number, then the six arguments */
	sub	$FXSAVE_SIZE, %rsp
	and	$-16, %rsp
	fxsave64 (%rsp)
	call	pc_hooks_emulate
	fxrstor64 (%rsp)
	lea	-6 * 8(%rbp), %rsp		/* the arguments, without the number */
	.irp register, rdi, rsi, rdx, r10, r8, r9, rbp
	pop	%\register
	.endr
	ret
end pc_hook_entry

/*
 * Takes the place of rt_sigreturn when one of the program's handlers returns. The filter refuses
 * that system call, since it would load PKRU from a frame that the program can write.
 * Assumes: rsp points to the frame's ucontext_t.
 * Guarantees: the thread goes on with the frame's registers and signal mask, but the vault's keys
 * stay closed, whatever the frame holds and wherever in here an intruder jumps.
 */
	.balign	256				/* no instruction and its check may span pages */
function pc_signal_return
	.cfi_undefined %rip
	mov	%rsp, %rbx
	/*
	 * A pending signal arrives at .Lunmasked. When its handler returns, go on with the frame
	 * that was being restored then. Otherwise a queue of signals would pile up frames on the
	 * stack.
	 */
	lea	.Lunmasked(%rip), %rax
	cmp	SAVED(rip), %rax
	cmove	SAVED(rbx), %rbx
	mov	%rbx, %rsp
	and	$-16, %rsp
	mov	%rbx, %rdi
	call	pc_signal_prepare_return
	mov	%rax, %r12			/* the parts of the XSAVE area to load */
	mov	%edx, %r13d			/* the value for PKRU */
	mov	$SET_MASK, %edi
	lea	SAVED(mask), %rsi
	xor	%edx, %edx
	mov	$8, %r10d			/* the size of a mask */
	mov	$SYS_rt_sigprocmask, %eax
	syscall
.Lunmasked:
	mov	SAVED(xsave_area), %rdi
	test	%r12, %r12
	jz	1f
	mov	%r12d, %eax
	shld	$32, %r12, %rdx			/* edx gets r12's upper half */
	xrstor64 (%rdi)
	.byte	PC_SAFE_XRSTOR_CHECK		/* faults if PKRU was among the parts */
1:	mov	%r13d, %eax
	xor	%ecx, %ecx
	xor	%edx, %edx
	.byte	PC_WRPKRU_BYTES, PC_SAFE_WRPKRU_CHECK	/* faults if a vault's key is open */
	/*
	 * Put the flags and rip just below the interrupted code's red zone, for POPF and RET. That
	 * is in the XSAVE area, which is loaded by now. IRET would be simpler, but panics under
	 * QEMU 7.2.
	 */
	mov	SAVED(rsp), %rax
	sub	$(PC_RED_ZONE_SIZE + 16), %rax
	mov	SAVED(flags), %rcx
	and	$~TRAP_FLAG, %rcx		/* or it would trap here again and again */
	mov	SAVED(rip), %rdx
	mov	%rcx, (%rax)
	mov	%rdx, 8(%rax)
	push	%rax
	/* In the frame's order. rbx is still needed, so the first rax only steps over its place. */
	.set	at, CONTEXT_r8
	.irp register, r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rax, rdx, rax, rcx
	mov	at(%rbx), %\register
	.set	at, at + 8
	.endr
	mov	SAVED(rbx), %rbx
	pop	%rsp
	popf
	ret	$PC_RED_ZONE_SIZE
end pc_signal_return

	.section .note.GNU-stack, "", @progbits
