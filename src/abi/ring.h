/*
 * The ring back end, between the program and the kernel module. C and assembly both read this.
 *
 * The program maps the device over the first 512 GiB of its addresses, "the area", and closes it.
 * From then on it reaches a vault through the enter gate, and the module through requests. Each
 * vault or copy of one has a slot in the area, and the gates lead to the one that is selected.
 *
 * Here a lane is also a thread of the vault's, which runs on whichever of the program's threads
 * enters it. Both sides map its frame (abi/frame.h) and its window, which carries a call's bytes.
 */
#pragma once

#include "abi/ring_vault.h"

#define PC_RING_VERSION 1
#define PC_RING_DEVICE  "/dev/privcall"

/* Addresses in the program. A vault's slot holds a frame and a window for each of its lanes. */
#define PC_RING_AREA_START      0x10000
#define PC_RING_AREA_END        0x8000000000
#define PC_RING_REQUEST_ADDRESS 0x180000000
#define PC_RING_SLOTS_START     0x200000000
#define PC_RING_SLOT_SIZE       0x40000000
#define PC_RING_SLOTS           16

/* The program's local descriptor table must have at least this many entries, all empty. */
#define PC_RING_LDT_ENTRIES 8
#define PC_RING_ENTER_GATE  0x27 /* a selector: entry 4 of that table, for ring 3 */

/*
 * The enter gate takes a lane id in edi and gives one of the results below in eax. It keeps rsp,
 * r12 to r15 and the FS and GS bases, and resets the x87 and vector state. No other register is
 * kept. esi goes in to the vault, and edx and ecx come back, as ring_vault.h says.
 */

#define PC_RING_LANE_ID(slot, lane) ((slot)*256 + (lane))

#define PC_RING_DONE        0
#define PC_RING_INTERRUPTED 1 /* enter again to go on */
#define PC_RING_TRAPPED     2 /* ask for PC_RING_SERVE, then enter again */
#define PC_RING_AGAIN       3 /* interrupted before the vault ran */
#define PC_RING_REFUSED     4 /* no such lane in the selected vault, or the lane is taken */

#ifndef __ASSEMBLER__

#include <linux/ioctl.h>
#include <linux/types.h>

/* The only ioctl. It takes PC_RING_VERSION and gives an enum pc_ring_obstacle. */
#define PC_RING_IOCTL_CHECK _IO(0xB7, 0x70)

enum pc_ring_obstacle {
    PC_RING_READY = 0,
    PC_RING_OTHER_VERSION = 1,
    PC_RING_XEN_PV = 2,
    PC_RING_ENCRYPTED_GUEST = 3,
    PC_RING_FRED = 4,
    PC_RING_LA57 = 5,
    PC_RING_NO_PTI = 6,
    PC_RING_NO_SMEP = 7,
    PC_RING_NO_FSGSBASE = 8,
    PC_RING_NO_XSAVE = 9,
    PC_RING_IBT = 10,
    PC_RING_FOREIGN_TABLES = 11,
    PC_RING_ASYNC_FAULTS = 12,
    PC_RING_NO_IA32 = 13,
    PC_RING_LASS = 14,
    PC_RING_BROADCAST_TLB = 15,
};

static inline const char *pc_ring_obstacle_text(int obstacle)
{
    switch (obstacle) {
    case PC_RING_XEN_PV:
        return "a Xen PV guest has no rings to spare; run this machine as a PVH or HVM guest";
    case PC_RING_ENCRYPTED_GUEST:
        return "an SEV or TDX guest is not supported; use the process back end";
    case PC_RING_FRED:
        return "this kernel uses FRED, which has no rings 1 and 2; boot it with fred=off";
    case PC_RING_LA57:
        return "this kernel uses five-level paging (la57); boot it with no5lvl";
    case PC_RING_NO_PTI:
        return "this kernel runs without page-table isolation; boot it with pti=on";
    case PC_RING_NO_SMEP:
        return "SMEP is missing or off; turn it on, or use the process back end";
    case PC_RING_NO_FSGSBASE:
        return "FSGSBASE is missing or off; boot without nofsgsbase, or use the process back end";
    case PC_RING_NO_XSAVE:
        return "XSAVE is missing or off; boot without noxsave, or use the process back end";
    case PC_RING_IBT:
        return "the kernel's branch tracking would also apply to a vault; boot it with ibt=off";
    case PC_RING_ASYNC_FAULTS:
        return "this KVM guest takes asynchronous page faults; boot it with no-kvmapf";
    case PC_RING_NO_IA32:
        return "this kernel has 32-bit system calls turned off; boot it with ia32_emulation=1";
    case PC_RING_LASS:
        return "this kernel uses LASS, which forbids code at a vault's addresses; boot it with "
               "clearcpuid=lass, or use the process back end";
    case PC_RING_BROADCAST_TLB:
        return "this kernel broadcasts TLB flushes (INVLPGB) even with pti=on; use Linux 7.3";
    case PC_RING_FOREIGN_TABLES:
        return "this kernel's entry tables are not laid out as expected; use Debian's kernel";
    default:
        return "the module and the library are of different versions; install both from one "
               "release";
    }
}

/*
 * A request is a page fault in place of a system call, so that the program needs no descriptor. It
 * is a two-byte instruction that loads from PC_RING_REQUEST_ADDRESS, with the request in rdi and
 * its arguments in rsi, rdx and r8. The module skips the instruction, and leaves a result or a
 * negative errno in rax. Each comment below gives the arguments, and then the effect or the result.
 */
#define PC_RING_REQUEST_SIZE 2

enum pc_ring_request {
    PC_RING_CREATE = 1,        /* (struct pc_ring_program *): a vault's id */
    PC_RING_SELECT = 2,        /* (id): points the gates at a vault; gives its lane count */
    PC_RING_SERVE = 3,         /* (id, lane, the longest wait in ns): deals with a lane's trap */
    PC_RING_GIVE_FILES = 4,    /* (id, lane, struct pc_ring_files *): replaces a lane's files */
    PC_RING_GIVE_TO_CHILD = 5, /* (id): moves the vault to the next child that this thread forks */
    PC_RING_STOP = 6,          /* (id): ends the vault if it lives; gives why it ended */
    PC_RING_DESTROY = 7,       /* (id): wipes and frees it */
    PC_RING_GAPS = 8,          /* (): the PC_RING_GAP_ bits of this machine */
};

/* Ways in which an intruder who runs code could read a vault. */
#define PC_RING_GAP_MELTDOWN 0x1
#define PC_RING_GAP_PERF     0x2 /* the kernel has no setting that keeps users from perf */

#define PC_RING_SLOT_OF(id) ((id) % PC_RING_SLOTS)

/* Why a vault ended: a signal's number, PC_RING_EXITED plus a status, or one of these. */
#define PC_RING_STOPPED      0x200
#define PC_RING_INCOMPATIBLE 0x201

#define PC_RING_MAX_SEGMENTS 8
#define PC_RING_MAX_FILES    6

struct pc_ring_segment {
    __u64 bytes; /* in the program */
    __u32 byte_count;
    __u32 address; /* from the start of the image, wherever the module puts it */
    __u32 size;
    __u32 protection; /* PROT_ bits */
};

struct pc_ring_program {
    __u32 entry;
    __u32 segment_count;
    struct pc_ring_segment segments[PC_RING_MAX_SEGMENTS]; /* ascending, with no page in common */
};

struct pc_ring_files {
    __u32 count;
    __s32 fds[PC_RING_MAX_FILES];
};

#endif
