/*
 * The only code in the process that can open the vault's key.
 *
 * Any byte here may be jumped to, with any registers. So each WRPKRU that opens the key is followed
 * only by code that trusts no register, and each that closes it is checked afterwards. The one
 * exception is an rsp inside the vault, which is a gap in the threat model.
 */
#include "backends/pkey/guard/gates.h"
#include "backends/pkey/layout.h"
#include "codescan/safe_sequences.h"

#include <sys/syscall.h>

/* The caller's red zone, which a signal frame spares. */
#define MXCSR   -8(%rsp)
#define X87     -4(%rsp)
#define INDEX   -16(%rsp)
#define SEAT(field) (field)(%rax, %r9, PC_SEAT_SCALE)
#define CONFIG(field) (pc_config + field)(%rip)

.macro function name
	.globl	\name
	.hidden	\name
	.type	\name, @function
\name:
.endm

/* Assumes: ecx and edx are zero. */
.macro open_key
	mov	$PC_KEYS_OPEN, %eax
	wrpkru
.endm

/* Gives: ecx and edx zero, and rights from eax, but with the vault's keys closed whatever it held. */
.macro close_key
	xor	%ecx, %ecx
	xor	%edx, %edx
	or	$PC_KEYS_CLOSED, %eax
	.byte	PC_WRPKRU_BYTES, PC_SAFE_WRPKRU_CHECK
.endm

/* Unless rsp is in the lanes' part of the arena. Gives: rax is its offset there. */
.macro check_stack otherwise
	lea	pc_stacks(%rip), %rcx
	mov	%rsp, %rax
	sub	%rcx, %rax
	cmp	$(PC_LANE_END << PC_STACK_SHIFT), %rax
	jae	\otherwise
.endm

	.section .text.gates, "ax", @progbits
.Lheader:
	.irp place, .Linvoke, .Lenter, .Lservice, .Lreopen, .Lcommit, .Lafter_tls-4, .Ltrusted_end
	.long	\place - .Lheader
	.endr

/*
 * privcall_invoke(), for a vault with no time-out. A stub without arguments goes the quick way,
 * which is pc_lane_try(), the gate and pc_lane_release(). All else is left to the library.
 */
	.balign	16
.Linvoke:
	jrcxz	1f
	jmp	*CONFIG(PC_CONFIG_INVOKE)
.Lgive_up:
	mov	PC_RECORD_IMAGE(%rdi), %r9
	xor	%r8d, %r8d
.Lnot_a_stub:
	jmp	*CONFIG(PC_CONFIG_INVOKE)
.Lpaused:
	xchg	%rcx, (%rdi, %r9)
	mov	%r8d, %edx
	jmp	*CONFIG(PC_CONFIG_RETRY)
1:	cmp	PC_RECORD_IMAGE(%rdi), %r9
	jne	.Lnot_a_stub
	mov	%edx, %r8d
	sub	PC_RECORD_FIRST_NUMBER(%rdi), %r8d
	cmp	PC_RECORD_ROUTINE_COUNT(%rdi), %r8d
	jae	.Lgive_up
	mov	%fs:0x7fffffff, %r9d		/* 0 at first, where the routine count is never zero */
.Lafter_tls:
	mov	%fs:0, %r10
	xor	%eax, %eax
	lock cmpxchg %r10, (%rdi, %r9)
	jne	.Lgive_up
	cmpl	$0, PC_RECORD_PAUSED(%rdi)
	jne	.Lpaused

/*
 * The call gate.
 * Takes: r8d an index, r9 a lane's offset, r10 the thread pointer, ecx zero; rdi and rsi come back.
 * Guarantees: the vault runs only from an entry that it named, on the lane's own stack, and in one
 * thread at a time. Of its registers, the program gets back the value in r8 alone.
 *
 * The lane's token is its lock and its stack pointer at once. So one instruction commits, and up to
 * there a signal can be answered by starting again from .Lreopen.
 */
.Lenter:
	mov	%r8d, INDEX
	stmxcsr	MXCSR
	fnstcw	X87
	rdpkru
	mov	%eax, %r11d
.Lreopen:
	open_key
	and	$PC_LANE_MASK, %r9d
	lea	pc_seats(%rip), %rax
	.set	at, PC_SEAT_PRESERVED		/* for a vault that never gives them back */
	.irp register, rbx, rbp, r12, r13, r14, r15
	mov	%\register, SEAT(at)
	.set	at, at + 8
	.endr
	mov	%rdi, SEAT(PC_SEAT_RECORD)
	mov	%rsi, SEAT(PC_SEAT_RESULT)
	mov	%r10, SEAT(PC_SEAT_PROGRAM_FS)
	mov	%r11, SEAT(PC_SEAT_RIGHTS)
.Lcommit:
	xchg	%rsp, SEAT(PC_SEAT_TOKEN)
	cmp	SEAT(PC_SEAT_READY), %rsp
	jne	.Lnot_ready
	mov	SEAT(PC_SEAT_VAULT_FS), %r10
	wrfsbase %r10
	cld
	and	$PC_INDEX_MASK, %r8d
	call	*(PC_LANE_NUMBERS * PC_SEAT_SIZE)(%rax, %r8, 8)
	mov	%rax, %r8

/* Assumes: rsp is a struct pc_perch. From here to pc_gate_left, it is safe to start again. */
function pc_gate_leaving
	mov	(%rsp), %r11
	mov	PC_SEAT_PROGRAM_FS(%r11), %r10
	wrfsbase %r10
	mov	$PC_STATE_TO_SCRUB, %eax
	xor	%edx, %edx
	xrstor	pc_blank_state(%rip)		/* which only an open key can read */
	xor	%ecx, %ecx
	mov	PC_SEAT_RECORD(%r11), %rdi
	mov	PC_SEAT_RESULT(%r11), %rsi
	mov	PC_SEAT_OFFSET(%r11), %r9
	mov	PC_SEAT_RIGHTS(%r11), %eax
	xchg	%rsp, PC_SEAT_TOKEN(%r11)
function pc_gate_left
	wrpkru
	cmp	$PC_KEYS_CLOSED, %eax
	jb	.Lstill_open
.Lclosed:
	ldmxcsr	MXCSR
	fldcw	X87
	cmp	$-4095, %r8
	jae	.Lunusual
	mov	%r8, (%rsi)			/* the library always has a place for the result */
	xchg	%rcx, (%rdi, %r9)
	cmpl	$0, PC_RECORD_WAITERS(%rdi)
	jne	.Lwake
	xor	%eax, %eax
	ret

.Lstill_open:
	close_key
	jmp	.Lclosed
.Lunusual:
	mov	INDEX, %edx
	mov	%r9d, %ecx
	jmp	*CONFIG(PC_CONFIG_FINISH)
.Lwake:
	jmp	*CONFIG(PC_CONFIG_WAKE)

/* A token outside the stacks is another thread's stack pointer: the lane was busy. */
.Lnot_ready:
	check_stack .Lbroken
	cld
	mov	%rsp, %rdi
	call	pc_lane_proceed
.Lbroken:
	xor	%eax, %eax
	close_key
	ud2

/* void pc_gate_leave(struct pc_perch *), which does not return. */
function pc_gate_leave
	mov	%rdi, %rsp
	mov	(%rsp), %r11
	.set	at, PC_SEAT_PRESERVED
	.irp register, rbx, rbp, r12, r13, r14, r15
	mov	at(%r11), %\register
	.set	at, at + 8
	.endr
	mov	$-1, %r8
	jmp	pc_gate_leaving

/* void pc_gate_start(rip, rsp, fs), which does not return. To libc, clone has given 0. */
function pc_gate_start
	wrfsbase %rdx
	mov	%rsi, %rsp
	xor	%eax, %eax
	xor	%edx, %edx
	jmp	*%rdi

/* void pc_gate_resume(frame, fs), which does not return. */
function pc_gate_resume
	wrfsbase %rsi
	lea	8(%rdi), %rsp
	mov	$SYS_rt_sigreturn, %edi

/* long pc_trusted_call(number, a, b, c, d, e): a system call that the filter lets pass. */
function pc_trusted_call
	mov	%rdi, %rax
	mov	%rsi, %rdi
	mov	%rdx, %rsi
	mov	%rcx, %rdx
	mov	%r8, %r10
	mov	%r9, %r8
	mov	pc_seed(%rip), %r9
	syscall
.Ltrusted_end:
	xor	%r9d, %r9d
	ret

/*
 * The handler of every signal. No handler has an alternate stack that the program can read, so the
 * frame of a signal inside the vault lies under the key.
 * Assumes: all signals are blocked.
 * Guarantees: the program's handler never runs on such a frame.
 */
function pc_gate_signal
	lea	.Lheader(%rip), %rcx
	mov	%rsp, %rax
	sub	%rcx, %rax
	cmp	CONFIG(PC_CONFIG_ARENA_SIZE), %rax
	jb	1f
	jmp	*CONFIG(PC_CONFIG_SIGNAL)
1:	xor	%ecx, %ecx
	xor	%edx, %edx
	mov	$PC_KEYS_AND_FENCE_OPEN, %eax
	wrpkru
	cld
	check_stack .Lon_crash_stack
	and	$((1 << PC_STACK_SHIFT) - 1), %eax
	cmp	$(PC_FENCE_SIZE + PC_STACK_SLACK), %eax
	jb	.Loverflow
	mov	%rsp, %rdi
	and	$-16, %rsp
	call	pc_lane_interrupt
	jmp	.Lbroken

.Lon_crash_stack:
	add	$(PC_AT_STACKS - PC_AT_CRASH_STACK), %rax
	cmp	$PC_CRASH_STACK_SIZE, %rax
	jae	.Lbroken

/* There is no room to go on here. The thread pointer still tells the lane. */
.Loverflow:
	mov	PC_FRAME_MASK(%rsp), %rdi
	rdfsbase %rdx
	lea	pc_seats(%rip), %rax
	lea	(pc_stacks + PC_FENCE_SIZE + 2 * PC_STACK_SLACK)(%rip), %rsi
	mov	$PC_LANE_END, %ecx
	test	%rdx, %rdx
	jz	.Lbroken
1:	cmp	PC_SEAT_VAULT_FS(%rax), %rdx
	je	2f
	add	$PC_SEAT_SIZE, %rax
	add	$(1 << PC_STACK_SHIFT), %rsi
	loop	1b
	jmp	.Lbroken
2:	mov	%rsi, %rsp
	call	pc_lane_overflow
	jmp	.Lbroken

/*
 * long (service, a, b, c, d, e)
 * Assumes: all signals are blocked. One that comes anyway ends the process.
 * Guarantees: pc_serve() runs alone, on the guard's own stack, and leaves only its result.
 */
.Lservice:
	push	%rbx
	push	%r12
	push	%r13
	mov	%rdx, %r12
	mov	%rcx, %r13
	xor	%ecx, %ecx
	rdpkru
	mov	%eax, %ebx
	open_key
1:	lock btsl $0, pc_lock(%rip)
	jnc	2f
	mov	$SYS_sched_yield, %eax
	syscall
	jmp	1b
2:	mov	%rsp, %rax
	lea	pc_service_stack(%rip), %rsp
	push	%rax
	push	%rax
	cld
	mov	%r12, %rdx
	mov	%r13, %rcx
	call	pc_serve
	mov	%rax, %r12
	.irp register, ecx, edx, esi, edi, r8d, r9d, r10d, r11d
	xor	%\register, %\register
	.endr
	pop	%rsp
	movl	$0, pc_lock(%rip)
	mov	%ebx, %eax
	close_key
	mov	%r12, %rax
	pop	%r13
	pop	%r12
	pop	%rbx
	ret

	.section .note.GNU-stack, "", @progbits
