/* The vault's side of the gates: its start, its system calls and each step. 32-bit, ring 2. */
#include "abi/ring_vault.h"

#include <linux/auxvec.h>

#define AT_SYSINFO  32
#define ELF_PHOFF   28
#define ELF_PHNUM   44
#define RANDOM_SIZE 16

	.text

.macro function name
	.globl	\name
	.hidden	\name
	.type	\name, @function
\name:
.endm

.macro auxiliary type, value
	push	\value
	push	$\type
.endm

/*
 * The vault's first instruction.
 * Assumes: an empty stack. Nothing has been relocated, and there is no thread pointer.
 * Guarantees: libc starts as if the kernel had run it, with every system call going to
 * pc_ring_system_call.
 */
function pc_ring_start
	/* ebp finds our own symbols, wherever the module has put the image. */
	call	1f
1:	pop	%ebp
	add	$_GLOBAL_OFFSET_TABLE_ + (. - 1b), %ebp
	xor	%edx, %edx		/* a service's unused arguments must be zero */
	xor	%esi, %esi
	mov	$PC_SERVICE_HELLO, %eax
	mov	$PC_RING_VAULT_VERSION, %ebx
	lea	pc_ring_system_call@GOTOFF(%ebp), %ecx
	int	$0x80
	mov	%eax, pc_ring_lanes@GOTOFF(%ebp)
	mov	%ecx, %edi		/* for AT_SYSINFO */

	/* Random bytes for libc's stack canary, at ebx. A signal can cut the request short. */
	sub	$RANDOM_SIZE, %esp
1:	mov	$PC_SERVICE_RANDOM, %eax
	mov	%esp, %ebx
	mov	$RANDOM_SIZE, %ecx
	int	$0x80
	cmp	%eax, %ecx
	jne	1b

	/* The stack of a new process: the auxiliary vector, the environment, argv and argc. */
	lea	__ehdr_start@GOTOFF(%ebp), %eax
	movzwl	ELF_PHNUM(%eax), %ecx
	add	ELF_PHOFF(%eax), %eax
	lea	.Lname@GOTOFF(%ebp), %edx
	auxiliary AT_NULL, $0
	auxiliary AT_RANDOM, %ebx
	auxiliary AT_SYSINFO, %edi
	auxiliary AT_PHDR, %eax
	auxiliary AT_PHNUM, %ecx
	auxiliary AT_PAGESZ, $4096
	auxiliary AT_SECURE, $0
	push	$0			/* the end of the environment */
	push	$0			/* and of the arguments */
	push	%edx
	push	$1
	xor	%edx, %edx		/* no exit function from a loader */
	jmp	_start

/*
 * What libc calls in place of `int $0x80`. Where libc does run that, the module calls this.
 * Assumes: the registers of an i386 system call, and a return address on the stack.
 * Guarantees: as with the kernel, only eax changes. pc_ring_emulate() gets struct pc_registers.
 */
function pc_ring_system_call
	pushal
	mov	%esp, %ebx
	and	$-16, %esp
	sub	$12, %esp
	push	%ebx
	call	pc_ring_emulate
	mov	%ebx, %esp
	mov	%eax, 28(%esp)			/* the saved eax */
function pc_ring_restore_registers		/* a new lane starts here: see threads.c */
	popal
	ret

/*
 * void pc_ring_serve(dispatch, call, frame, window, empty_calls, count), which never returns.
 * Makes .Lentered the lane's entry point, and ends this step by dispatch(call, frame, window).
 *
 * Assumes: at .Lentered, the enter gate has restored this stack pointer, so the arguments are still
 * on the stack. The general registers are the program's, and only esi is read.
 * Guarantees: an esi below `count` runs that entry of `empty_calls`, whose value goes back in edx
 * and ecx. Any other runs dispatch(), and both go back as zero. Either ends at the exit gate.
 */
#define SLACK       12 /* aligns the stack, and is what a callee may take for its arguments */
#define DISPATCH    (SLACK + 4)
#define WINDOW      (SLACK + 16)
#define EMPTY_CALLS (SLACK + 20)
#define COUNT       (SLACK + 24)

function pc_ring_serve
	sub	$SLACK, %esp
	call	1f
1:	pop	%ebx
	add	$(.Lentered - 1b), %ebx
	mov	%esp, %ecx
	xor	%edx, %edx
	xor	%esi, %esi
	mov	$PC_SERVICE_SET_ENTRY, %eax
	int	$0x80
.Luse_frame:
	push	%eax			/* aligns the stack */
	push	(WINDOW + 4)(%esp)	/* window. Each push moves esp, so the next two are */
	push	(WINDOW + 4)(%esp)	/* frame */
	push	(WINDOW + 4)(%esp)	/* and call. */
	call	*(DISPATCH + 16)(%esp)
	xor	%ecx, %ecx
	xor	%edx, %edx
	lcall	$PC_RING_EXIT_GATE, $0

.Lentered:
	cmp	COUNT(%esp), %esi
	jae	.Luse_frame
	mov	EMPTY_CALLS(%esp), %eax
	call	*(%eax, %esi, 4)
	mov	%eax, %ecx
	lcall	$PC_RING_EXIT_GATE, $0

/* Stands in the table of empty calls for a routine that has yet to be checked. */
function pc_ring_unchecked_call
	sub	$8, %esp
	push	%esi
	call	pc_ring_check_and_call
	add	$12, %esp
	ret

	.section .rodata
.Lname:
	.string	"privcall-vault"

	.section .note.GNU-stack, "", @progbits
