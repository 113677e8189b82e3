/* What the firmware and a supervisor agree on. For C and assembly; see docs/sealed.md. */
#pragma once

#define SEALED_OPCODE 0x0b /* custom-0 */

#define KEY_MASTER  0
#define KEY_RETURN  1
#define KEY_POINTER 2
#define KEY_CONTEXT 4
#define KEY_COUNT   8

/* Two registers for each key: its lower half, then its upper half. */
#define CSR_KEYS           0x5f0
#define CSR_KEY(key, half) (CSR_KEYS + 2 * (key) + (half))

#define CAUSE_ILLEGAL_INSTRUCTION 2
#define CAUSE_FAILED_CHECK        24

/* For a7 of Linux's `ecall`. Makes its code read-only, up to the physical address in a0. */
#define SBI_LOCK_CODE 0x09000000

/* Whole instructions (custom-1), which only firmware-trace.elf knows. Either mode may use them. */
#define TRACE_START 0x0000102b
#define TRACE_STOP  0x0000202b

#define STATUS_SIE  0x2
#define STATUS_SPIE 0x20
#define STATUS_SPP  0x100

#ifndef __ASSEMBLER__
#include <stdint.h>

#define CSR_READ(name)                                                                             \
    ({                                                                                             \
        uint64_t csr_value;                                                                        \
        __asm__ volatile("csrr %0, " #name : "=r"(csr_value));                                     \
        csr_value;                                                                                 \
    })
#define CSR_CHANGE(how, name, value)                                                               \
    __asm__ volatile(how " " #name ", %0" : : "r"((uint64_t)(value)) : "memory")
#define CSR_WRITE(name, value) CSR_CHANGE("csrw", name, value)
#define CSR_SET(name, bits)    CSR_CHANGE("csrs", name, bits)
#define CSR_CLEAR(name, bits)  CSR_CHANGE("csrc", name, bits)
#endif
