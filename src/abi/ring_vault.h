/*
 * The ring back end, as a vault sees it. Users keep built vaults, so all of this is a stored
 * format. C and assembly both read it.
 */
#pragma once

#define PC_RING_VAULT_VERSION 1
#define PC_RING_EXIT_GATE     0x36 /* a selector: entry 6 of the LDT, for ring 2 */
#define PC_RING_STACK_SIZE    0x40000
#define PC_RING_EXITED        0x100
#define PC_RING_LANES         129 /* lane 0 takes the runtime's own commands */
#define PC_RING_LANE_SIZE     0x11000
#define PC_RING_WINDOW_AT     0x1000 /* within a lane, whose frame comes first */

/*
 * A step is one run of a lane, from the enter gate to the exit gate, however often it is suspended.
 * It starts with flat segments, GS at the lane's base, the x87 and vector state reset, and the
 * direction flag clear. Lane 0's first step starts at the ELF entry point, on an empty stack. The
 * general registers are the program's, and so mean nothing, except for esi.
 *
 * With PC_RING_USE_FRAME there, the vault runs one step of abi/frame.h. Any other value is the
 * index of a routine without arguments, whose value goes back in edx and ecx: an "empty call".
 * A set-up routine, or one with arguments, is not run that way and gives -EPERM. A lane's first
 * step always uses the frame.
 * A step ends with a far call of the exit gate, which lets the program see edx and ecx alone.
 */
#define PC_RING_USE_FRAME 0xffffffff

/*
 * A vault asks the module for a service with `int $0x80`: the number in eax, the arguments in ebx,
 * ecx, edx and esi, and a result or a negative errno back in eax. With any other number, the module
 * calls the handler that came with PC_SERVICE_HELLO, and changes no register.
 * Arguments that a service does not take must be zero. Numbers up to 0x7000ffff are reserved.
 */
#define PC_SERVICE_HELLO     0x70000000 /* (version, handler): the address of lane 0's frame */
#define PC_SERVICE_SET_ENTRY 0x70000001 /* (eip, esp): where this lane's steps start */
#define PC_SERVICE_SET_TLS   0x70000002 /* (base): this lane's GS */
#define PC_SERVICE_DIE       0x70000003 /* (a signal, or PC_RING_EXITED + status) */

/* On lane 0 only. */
#define PC_SERVICE_ADD_LANE  0x70000004 /* (eip, esp, tls): its number */
#define PC_SERVICE_EXCLUSIVE 0x70000005 /* (on): closes all other lanes, if idle */
#define PC_SERVICE_COPY      0x70000006 /* after that: the copy's id; 0 in the copy */

#define PC_SERVICE_MAP     0x70000007 /* (a free address or 0, size, PROT_ bits) */
#define PC_SERVICE_UNMAP   0x70000008 /* (address, size) */
#define PC_SERVICE_PROTECT 0x70000009 /* (address, size, PROT_ bits) */
#define PC_SERVICE_SHARE   0x7000000a /* (address, size): copies will share it */

#define PC_SERVICE_RANDOM 0x7000000b /* (address, size): may give fewer */
#define PC_SERVICE_CLOCK  0x7000000c /* (clock, address of 64-bit nanoseconds) */
#define PC_SERVICE_WAIT   0x7000000d /* (address, value, ns low, high): may end early */
#define PC_SERVICE_WAKE   0x7000000e /* (address) */

/* A lane's files count from 0. Reads and writes wait for the file, or give -EINTR. */
#define PC_SERVICE_COUNT_FILES 0x7000000f
#define PC_SERVICE_READ        0x70000010 /* (file, address, size) */
#define PC_SERVICE_WRITE       0x70000011 /* (file, address, size) */
#define PC_SERVICE_CLOSE       0x70000012 /* (file) */

/*
 * libc sets up its first thread by loading GS from an entry of the global descriptor table. The
 * vault names this one, which does not exist, and the module skips the load.
 */
#define PC_RING_TLS_ENTRY 0x1fff

/* The commands that lane 0 finds in its frame. The result is a negative errno, or as stated. */
#define PC_COMMAND_NONE     0 /* 0 */
#define PC_COMMAND_ADD_LANE 1 /* 0 */
#define PC_COMMAND_COPY     2 /* the copy's id. In the copy, the step ends when next run, with 0. */
#define PC_COMMAND_EXIT     3 /* ends the vault, after its atexit handlers */
