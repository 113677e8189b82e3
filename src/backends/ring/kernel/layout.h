/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * What gates.S and the C code agree on. The gate area fills a slot of the top-level page table
 * that Linux leaves unused. It exists only in the user copy, as supervisor pages.
 */
#pragma once

#include "abi/ring.h"
#include "abi/ring_vault.h"

#define PC_GATE_AREA     0xfffffe8000000000
#define PC_GATE_AREA_BIT 39 /* set here, and clear on the kernel's entry stacks */

/* Offsets in the gate area. The pages before PC_AT_OPEN_LANES are the same in every process. */
#define PC_AT_ENTER      0x0
#define PC_AT_EXIT       0x200
#define PC_AT_STUBS      0x1000
#define PC_AT_HANDLERS   0x3000   /* the kernel's own handler for each vector */
#define PC_AT_CLEAN_FPU  0x4000   /* an XSAVE area with the initial state */
#define PC_AT_OPEN_LANES 0x5000   /* struct pc_open_lanes */
#define PC_AT_LANES      0x200000 /* the selected vault's struct pc_lane_record, one a page */
#define PC_AT_CPUS       0x400000 /* a struct pc_cpu_record for each CPU */

#define PC_STUB_SIZE 32

/* Selectors in the LDT. Ring 2 has no 64-bit segment. In ring 1 the CPU loads a null SS. */
#define PC_GATE_CS  0x0d
#define PC_VAULT_CS 0x16
#define PC_VAULT_SS 0x1e

/* Offsets in struct pc_open_lanes. */
#define PC_OPEN_FIRST_ID 0
#define PC_OPEN_COUNT    4

/* The size of struct pc_cpu_record, and offsets in it. */
#define PC_CPU_SHIFT       9
#define PC_CPU_STACK_TOP   384
#define PC_CPU_CALLER      (PC_CPU_STACK_TOP - 32) /* a call gate pushes ss, rsp, cs and rip */
#define PC_CPU_ENTRY_STACK PC_CPU_STACK_TOP        /* the field after the stack */

/* Offsets in struct pc_lane_record. */
#define PC_LANE_STATE  0
#define PC_LANE_TLS    4
#define PC_LANE_VECTOR 8
#define PC_LANE_ERROR  12
#define PC_LANE_EAX    16
#define PC_LANE_EBX    20
#define PC_LANE_ECX    24
#define PC_LANE_EDX    28
#define PC_LANE_ESI    32
#define PC_LANE_EDI    36
#define PC_LANE_EBP    40
#define PC_LANE_EIP    48
#define PC_LANE_FLAGS  56
#define PC_LANE_ESP    64
#define PC_LANE_ENTRY  512
#define PC_LANE_FPU    1024

/*
 * A lane's state is one of these, or else it says which CPU is running the lane. It is then the low
 * 32 bits of the address of that CPU's PC_CPU_CALLER, plus the state that the lane had before
 * (idle or suspended, so bit 0).
 */
#define PC_LANE_IDLE       0                   /* between steps */
#define PC_LANE_SUSPENDED  PC_RING_INTERRUPTED /* in mid-step, and ready to go on */
#define PC_LANE_TRAPPED    PC_RING_TRAPPED     /* waits for PC_RING_SERVE */
#define PC_LANE_IN_SERVICE 3                   /* the module is serving its trap now */

/* x87, SSE, AVX, and the AVX-512 masks and upper halves: all that 32-bit code can reach. */
#define PC_FPU_PARTS 0x67

#ifndef __ASSEMBLER__

#include <linux/build_bug.h>
#include <linux/stddef.h>

/* The lane ids that the enter gate accepts. Only the module writes this. */
struct pc_open_lanes {
    u32 first_id;
    u32 count;
};

struct pc_cpu_record {
    u8 stack[PC_CPU_STACK_TOP]; /* for both gates */
    u64 entry_stack;            /* the top of the kernel's entry stack for this CPU */
} __aligned(1 << PC_CPU_SHIFT);

/* Neither the program nor the vault can reach this. */
struct pc_lane_record {
    u32 state;
    u32 tls;           /* the vault's GS base */
    u32 vector, error; /* of the last trap */
    u32 eax, ebx, ecx, edx, esi, edi, ebp;
    u64 eip, flags, esp;
    /* The frame of the far return that starts a step. An interrupt may push below it. */
    struct {
        u64 eip, cs, esp, ss;
    } entry __aligned(PC_LANE_ENTRY);
    u8 fpu[2048] __aligned(PC_LANE_FPU);
};

static_assert(offsetof(struct pc_open_lanes, count) == PC_OPEN_COUNT);
static_assert(offsetof(struct pc_lane_record, vector) == PC_LANE_VECTOR);
static_assert(offsetof(struct pc_lane_record, error) == PC_LANE_ERROR);
static_assert(offsetof(struct pc_lane_record, eax) == PC_LANE_EAX);
static_assert(offsetof(struct pc_lane_record, ebp) == PC_LANE_EBP);
static_assert(offsetof(struct pc_lane_record, eip) == PC_LANE_EIP);
static_assert(offsetof(struct pc_lane_record, entry) == PC_LANE_ENTRY);
static_assert(offsetof(struct pc_lane_record, fpu) == PC_LANE_FPU);

/* PC_AT_HANDLERS bytes, from gates.S. */
extern const u8 pc_gate_code[];

#endif
