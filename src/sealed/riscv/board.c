/* The console and the power switch. */
#include "board.h"

#define POWER_PASS 0x5555
#define POWER_FAIL 0x3333

void console_put(char character)
{
    volatile uint8_t *uart = (volatile uint8_t *)BOARD_UART;
    while (!(uart[UART_STATUS] & UART_TAKES_MORE))
        continue;
    uart[0] = character;
}

void console_write(const char *text)
{
    while (*text)
        console_put(*text++);
}

void console_number(uint64_t number)
{
    int shift = 60;
    while (shift > 0 && !(number >> shift))
        shift -= 4;
    console_put(' ');
    for (; shift >= 0; shift -= 4)
        console_put("0123456789abcdef"[number >> shift & 0xf]);
}

void power_off(unsigned status)
{
    *(volatile uint32_t *)BOARD_POWER = status ? status << 16 | POWER_FAIL : POWER_PASS;
    for (;;)
        __asm__ volatile("wfi");
}
