/* PRESSURE clears every general register, so the compiler must spill all that is live. */
#pragma once

#ifdef __riscv
#define PRESSURE                                                                                   \
    __asm__ volatile(".irp n, 1,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,"  \
                     "28,29,30,31\n li x\\n, 0\n .endr" ::                                         \
                         : "x1", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14",  \
                           "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24",   \
                           "x25", "x26", "x27", "x28", "x29", "x30", "x31")
#else
#define PRESSURE                                                                                   \
    __asm__ volatile(                                                                              \
        ".irp r, ax,bx,cx,dx,si,di,bp,8,9,10,11,12,13,14,15\n mov $0, %%r\\r\n .endr" ::           \
            : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "r8", "r9", "r10", "r11", "r12",    \
              "r13", "r14", "r15")
#endif
