/* A library with a WRPKRU inside an operand, or in data among its code. It makes a system call too. */
	.text
	.globl	stray_value
	.type	stray_value, @function
stray_value:
	.cfi_startproc
	mov	$0x00ef010f, %eax
	ret
	.cfi_endproc
	.size	stray_value, . - stray_value

#ifdef AS_DATA
	.byte	0x0f, 0x01, 0xef
#endif

	.globl	raw_system_call
	.type	raw_system_call, @function
raw_system_call:
	.cfi_startproc
	mov	%rdi, %rax
	mov	%rsi, %rdi
	syscall
	ret
	.cfi_endproc
	.size	raw_system_call, . - raw_system_call

	.section .note.GNU-stack, "", @progbits
