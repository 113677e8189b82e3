/*
 * The code that new_code.c tries to make executable. Here it is data, so no scan meets it.
 * Each is a struct payload, with a function (secret's page, zeroed XSAVE area) that opens the page.
 */
#include <sys/syscall.h>

#define PKRU_BIT 0x200
#define READ_WRITE  3

/* Label 1 is the instruction that does it, and 2 the end. */
.macro payload name, length
    .globl \name
\name:
    .byte 2f - 0f, 1f - 0f, \length
0:
.endm

    .section .rodata
payload pc_wrpkru_payload, 3
    xor %eax, %eax
    xor %ecx, %ecx
    xor %edx, %edx
1:  wrpkru
    ret
2:

payload pc_xrstor_payload, 3
    mov $PKRU_BIT, %eax
    xor %edx, %edx
1:  xrstor (%rsi)
    ret
2:

payload pc_system_call_payload, 2
    mov $SYS_pkey_mprotect, %eax
    mov $4096, %esi
    mov $READ_WRITE, %edx
    xor %r10d, %r10d
1:  syscall
    ret
2:

    .section .note.GNU-stack, "", @progbits
