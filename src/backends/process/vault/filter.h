/* The helper's seccomp filter, and the fixed layout that its rules rely on. */
#pragma once

#include <linux/filter.h>

/* These stay taken, so that a routine's printf can never reach a caller's file. */
#define PC_FD_SOCKET        0
#define PC_FD_LIVENESS_LOCK 1
#define PC_FD_TO_REOPEN     2
#define PC_FD_FIRST_FREE    3

/*
 * To wait for the program's flock, the helper must open the liveness lock anew. A filter cannot
 * read a path, so it allows one address, on a read-only page that no allowed call can change.
 */
#define PC_REOPEN_PATH         "/proc/self/fd/2"
#define PC_REOPEN_PATH_ADDRESS 0x100000UL
#define PC_LOWEST_CHANGEABLE   0x200000UL /* a power of two */

/* A fifth argument by which traps.c gets its own rt_sigaction through. It is no secret. */
#define PC_CHECKED_ACTION 0x7063616374696f6eUL

extern const struct sock_fprog pc_filter;
