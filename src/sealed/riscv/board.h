/* QEMU's `virt` board. The firmware and the supervisor each link a copy of board.c. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The linker scripts repeat these. */
#define SUPERVISOR_CODE 0x80200000UL
#define SUPERVISOR_DATA 0x80400000UL
#define SUPERVISOR_SIZE 0x200000UL /* of each */

#define BOARD_POWER     0x100000UL
#define BOARD_UART      0x10000000UL
#define BOARD_PAGE_SIZE 0x1000UL
#define BOARD_RAM_LIMIT 0x400000000UL /* PCI devices may lie from here up. */

#define UART_STATUS     5
#define UART_HAS_INPUT  0x01
#define UART_TAKES_MORE 0x20

static inline __attribute__((always_inline)) bool console_has_input(void)
{
    return ((volatile uint8_t *)BOARD_UART)[UART_STATUS] & UART_HAS_INPUT;
}

/* Inline, so that a caller can gather a secret in a register that no callee saves. */
static inline __attribute__((always_inline)) char console_read(void)
{
    while (!console_has_input())
        continue;
    return *(volatile char *)BOARD_UART;
}

void console_put(char character);
void console_write(const char *text);

/* A space, and then the number in hexadecimal. */
void console_number(uint64_t number);

/* The emulator exits with `status`. */
_Noreturn void power_off(unsigned status);
