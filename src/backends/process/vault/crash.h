/* Tells the program which signal ended the helper, and nothing else about the crash. */
#pragma once

#include <stddef.h>

#define PC_SIGNAL_STACK_SIZE (16U << 10) /* the largest register file, with AMX, is 11 KiB */

/* Leaves every other signal blocked: the helper ends with its program, not with its terminal. */
void pc_crash_install_handlers(void);

/* Gives this thread's handler a stack, so that an overflow of its own is reported too. */
void pc_crash_use_stack(void *stack);
