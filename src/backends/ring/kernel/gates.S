/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The only ways between the program (ring 3, 64-bit) and a vault (ring 2, 32-bit):
 *
 *     program --lcall--> enter gate, ring 1 --lretq or iretq--> vault
 *     vault   --lcall--> exit gate, ring 1  --lretq-----------> program
 *     vault or gate --interrupt or fault--> stub, ring 0 -----> program (or the kernel first)
 *
 * To the kernel this file is data. A copy runs at PC_GATE_AREA, in supervisor pages that only the
 * user page tables of a process with a vault map. The vault's 32-bit addresses cannot reach them.
 *
 * From the enter gate until control is back in ring 3, four registers that 32-bit code cannot name
 * hold the way back: r8 the caller's rip, r9 its rsp, r10 its GS base, r11 the lane's record.
 * Every interrupt sends the thread back to ring 3, so the kernel never switches threads in ring 1
 * or 2, and one gate stack for each CPU is enough. layout.h has the records and a lane's states.
 */
#include <asm/processor-flags.h>
#include <asm/segment.h>
#include <asm/trapnr.h>

#include "layout.h"

/* The address of something at this offset in the gate area. */
#define AT(offset) (.Lbase + (offset))(%rip)

#define DR6_CLEAR      0xffff0ff0 /* no debug condition has been met */
#define PF_PRESENT     1          /* in a page fault's error code */
#define FOR_KERNEL_BIT 8          /* a stub sets it in a vector that the kernel must see */
#define FOR_KERNEL     (1 << FOR_KERNEL_BIT)
#define CPU_BITS       0xfff      /* the CPU's number, in the limit of __CPUNODE_SEG */
#define ODD_RING       1          /* in a selector: set for rings 1 and 3, and clear for ring 2 */
#define HAVE_ERROR     0x60227d00 /* a bit for each vector for which the CPU pushes an error code */

/* What the CPU pushes on the gate stack for a call through a gate. */
#define CALLER_RIP 0
#define CALLER_CS  8
#define CALLER_RSP 16

/* The ring-0 stack: the CPU's interrupt frame, below which a stub has completed the first two. */
#define VECTOR 0
#define ERROR  8
#define RIP    16
#define CS     24
#define FLAGS  32
#define RSP    40
#define TOP    56

/* XRSTOR takes the upper half of its mask from edx, but XCR0 has none: machine.c checks. */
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
 * The enter gate. edi is a lane's id, and esi is passed on to the vault.
 *
 * Assumes: only what the CPU has done. It has moved to this CPU's gate stack, and pushed the
 * caller's ss, rsp, cs and rip there. No register or flag of the caller's is trusted.
 * Guarantees: the vault runs only on an open lane that this CPU alone has claimed. An idle lane
 * starts at the entry point that the vault itself set, with the caller's general registers but none
 * of its flags, ds, es, gs or FPU state. A suspended lane goes on from its saved state. For any
 * other lane or id, the caller gets PC_RING_REFUSED, and the vault is not touched.
 */
	.org	PC_AT_ENTER
	testb	$ODD_RING, CALLER_CS(%rsp)
	jz	.Lexit				/* if the vault called, treat it as an exit */
	mov	CALLER_RIP(%rsp), %r8
	mov	CALLER_RSP(%rsp), %r9
	rdgsbase %r10
	sub	AT(PC_AT_OPEN_LANES + PC_OPEN_FIRST_ID), %edi
	cmp	AT(PC_AT_OPEN_LANES + PC_OPEN_COUNT), %edi
	jae	.Lrefuse
	shl	$12, %edi			/* each lane's record is one page */
	lea	AT(PC_AT_LANES), %r11
	add	%rdi, %r11
.Llane_known:					/* from here to .Lrefuse, r8 to r11 are valid */
	pushq	$X86_EFLAGS_IF			/* clears the direction, trap and AC flags */
	popfq
	/* Claim the lane if it is idle. esp is this CPU's PC_CPU_CALLER, so it names the holder. */
	xor	%eax, %eax			/* PC_LANE_IDLE */
	lock cmpxchg %esp, PC_LANE_STATE(%r11)
	jne	.Lresume
	load_vault_segments
	reset_fpu
	lea	PC_LANE_ENTRY(%r11), %rsp	/* a ready frame: the entry point and its stack */
	lretq

/* Claim the lane if it is suspended. Bit 0 of the new state remembers that, for .Lundo_entry. */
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
 * The exit gate. Ring 3 has no right to call it.
 *
 * Assumes: the vault called it, so r8 to r11 are as the enter gate left them on this CPU.
 * Guarantees: the lane is idle. The program goes on after its call of the enter gate, with its own
 * stack and GS base, and PC_RING_DONE in eax. ecx and edx hold the vault's answer. Its other
 * general registers and its FPU state are cleared.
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
 * The stubs below send every interrupt and exception of ring 1 or 2 here. This runs in ring 0.
 *
 * Assumes: interrupts are off, CR3 is still the user page tables, and the stack is as VECTOR to TOP
 * say. No kernel code has run yet.
 * Guarantees: neither the kernel nor the program sees a register of the vault's, but for the answer
 * of a step that has ended. To both, the call of the enter gate has just returned, with in eax:
 *
 *     PC_RING_INTERRUPTED  an interrupt came in the vault, whose state is now in the lane's record
 *     PC_RING_TRAPPED      the vault faulted or ran `int $0x80`; its state is saved likewise
 *     PC_RING_AGAIN        the enter gate was interrupted, and has been undone
 *     PC_RING_DONE         the exit gate was interrupted, and has been completed
 *
 * The kernel then handles an interrupt as one of ring 3. It never sees a fault of ring 1 or 2.
 * Debug traps are the exception to all this: they are dropped, and the interrupted code goes on.
 */
.Levent:
	cmpl	$X86_TRAP_DB, VECTOR(%rsp)
	je	.Lignore_debug_trap
	testb	$ODD_RING, CS(%rsp)
	jnz	.Levent_in_gate

	/* The vault was running. Save its registers before the new state releases the lane. */
	mov	%eax, PC_LANE_EAX(%r11)
	mov	%ebx, PC_LANE_EBX(%r11)
	mov	%ecx, PC_LANE_ECX(%r11)
	mov	%edx, PC_LANE_EDX(%r11)
	mov	%esi, PC_LANE_ESI(%r11)
	mov	%edi, PC_LANE_EDI(%r11)
	mov	%ebp, PC_LANE_EBP(%r11)
	mov	VECTOR(%rsp), %eax
	mov	%eax, PC_LANE_VECTOR(%r11)
	mov	ERROR(%rsp), %eax
	mov	%eax, PC_LANE_ERROR(%r11)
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
1:	mov	%esi, PC_LANE_STATE(%r11)	/* PC_LANE_TRAPPED or _SUSPENDED: the same values */
	wrgsbase %r10
	clear	ecx, edx
	jmp	.Lback_to_ring_3

/*
 * A gate was running, at any of its instructions. The caller's frame on this CPU's gate stack says
 * which way it was going. rdi will point at that frame, and ebx be the lane's next state.
 */
.Levent_in_gate:
	mov	$__CPUNODE_SEG, %eax
	lsl	%eax, %eax
	and	$CPU_BITS, %eax
	shl	$PC_CPU_SHIFT, %eax
	lea	AT(PC_AT_CPUS + PC_CPU_CALLER), %rdi
	add	%rax, %rdi
	mov	$PC_RING_DONE, %esi
	testb	$ODD_RING, CALLER_CS(%rdi)
	jnz	.Lundo_entry
	mov	$PC_LANE_IDLE, %ebx		/* the vault called, so complete its exit */
	jmp	.Lrelease_lane

/* The program called. Outside .Llane_known to .Lrefuse, it has changed neither the lane nor GS. */
.Lundo_entry:
	mov	CALLER_RIP(%rdi), %r8
	mov	CALLER_RSP(%rdi), %r9
	mov	$PC_RING_AGAIN, %esi
	clear	ecx, edx
	lea	.Llane_known(%rip), %rax
	cmp	%rax, RIP(%rsp)
	jb	.Lback_to_ring_3
	lea	.Lrefuse(%rip), %rax
	cmp	%rax, RIP(%rsp)
	jae	.Lback_to_ring_3
	mov	PC_LANE_STATE(%r11), %ebx
	and	$PC_LANE_SUSPENDED, %ebx	/* the state before the claim */

/* The gate may not have claimed the lane yet, or have released it. So see if this CPU holds it. */
.Lrelease_lane:
	wrgsbase %r10
	mov	PC_LANE_STATE(%r11), %eax
	and	$~PC_LANE_SUSPENDED, %eax
	cmp	%edi, %eax
	jne	.Lback_to_ring_3
	mov	%ebx, PC_LANE_STATE(%r11)

/*
 * Replaces the interrupt frame with one of ring 3, at r8 and r9, and gives esi as the result. The
 * stub's two words are zeroed, since on the stack for NMIs they lie where the kernel keeps its
 * flag for "an NMI is being handled".
 */
.Lback_to_ring_3:
	reset_fpu
	mov	%esi, %eax
	mov	VECTOR(%rsp), %r11d
	movq	$0, VECTOR(%rsp)
	movq	$0, ERROR(%rsp)
	add	$TOP, %rsp
	/*
	 * QEMU 7.2 runs a gate at privilege 0, so an interrupt there stays on the gate's stack.
	 * Then move to the kernel's entry stack, as a CPU would. .Levent_in_gate has set rdi.
	 */
	bt	$PC_GATE_AREA_BIT, %rsp
	jnc	1f
	mov	(PC_CPU_ENTRY_STACK - PC_CPU_CALLER)(%rdi), %rsp
1:	pushq	$__USER_DS
	push	%r9
	pushq	$(X86_EFLAGS_IF | X86_EFLAGS_FIXED)
	pushq	$__USER_CS
	push	%r8
	clear	ebx, esi, edi, ebp
	btr	$FOR_KERNEL_BIT, %r11d
	jc	1f
	xor	%r11d, %r11d
	iretq
1:	imul	$PC_STUB_SIZE, %r11d
	lea	AT(PC_AT_STUBS), %r10
	add	%r10, %r11
	jmp	*%r11				/* the same stub, now with a frame of ring 3 */

/* Passing on a single step or a breakpoint would let a debugger trace the vault. */
.Lignore_debug_trap:
	mov	%rax, VECTOR(%rsp)
	mov	$DR6_CLEAR, %eax
	mov	%rax, %dr6
	andl	$~X86_EFLAGS_TF, FLAGS(%rsp)
	orl	$X86_EFLAGS_RF, FLAGS(%rsp)
	pop	%rax
	add	$8, %rsp
	iretq

/*
 * A page fault of ring 0 or 3, on its way to the kernel. A signal handler gets the error code,
 * whose "present" bit would show which of the vault's pages exist. So below 4 GiB, ring 3 loses it.
 */
.Lpage_fault:
	testb	$3, 16(%rsp)			/* cs, above the error code and rip */
	jz	2f
	push	%rax
	mov	%cr2, %rax
	shr	$32, %rax
	jnz	1f
	andb	$~PF_PRESENT, 8(%rsp)		/* the error code, above rax */
1:	pop	%rax
2:	jmp	*AT(PC_AT_HANDLERS + 8 * X86_TRAP_PF)

/*
 * The module's IDT leads to these stubs, one for each vector.
 *
 * Assumes: the CPU has entered ring 0, and pushed its interrupt frame.
 * Guarantees: an event of ring 0 or 3 goes to the kernel's own handler, as does any double fault.
 * One of ring 1 or 2 goes to .Levent, with FOR_KERNEL unless the running code caused it.
 * The two ring bits of cs have odd parity just for rings 1 and 2, so one test tells them apart.
 */
	.set	vector, 0
	.rept	256
	.org	PC_AT_STUBS + vector * PC_STUB_SIZE, 0xcc
	.set	has_error, vector < 32 && (HAVE_ERROR >> (vector & 31)) & 1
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
	jmp	.Levent
	.set	vector, vector + 1
	.endr
	.org	PC_AT_HANDLERS, 0xcc
