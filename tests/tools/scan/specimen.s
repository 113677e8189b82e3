# One occurrence in each function, which is named for where it lies. Nothing here is run.

.macro function name, binding=globl
        .\binding \name
        .type   \name, @function
\name:  .cfi_startproc
.endm

.macro end name
        ret
        .cfi_endproc
        .size   \name, . - \name
.endm

        .text
function whole
        nop
        wrpkru
end whole

function whole_with_prefix
        xrstor64 0x40(%rsp)
end whole_with_prefix

function checked_wrpkru
        wrpkru
        cmp     $0xf0000000, %eax
        jae     1f
        ud2
1:
end checked_wrpkru

function checked_xrstor
        nop
        xrstor  0x40(%rsp)
        bt      $9, %eax
        jnc     1f
        ud2
1:
end checked_xrstor

function across
        rol     $15, %eax
        add     %ebp, %edi
end across

function immediate
        mov     $0xef010f, %eax
end immediate

function displacement
        lea     0x2cae0f(%rbx), %rax
end displacement

function after_invalid_code
        .byte   0x06
        wrpkru
end after_invalid_code

function private, local
        nop
        wrpkru
end private

        .globl  bare_label
bare_label:
        wrpkru
        ret

        .type   table, @object
table:  .byte   0x0f, 0x01, 0xef
        .size   table, . - table

function look_alikes
        lfence
        rdpkru
        xsave   (%rax)
        fxrstor (%rax)
end look_alikes

        .section .note.GNU-stack, "", @progbits
