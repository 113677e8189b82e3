/*
 * Physical memory protection (PMP). What no entry names is denied. That is the firmware, and also
 * each device that could reach it by DMA, which PMP does not check.
 */
#include "board.h"
#include "firmware.h"

#define PMP_READ    0x01UL
#define PMP_WRITE   0x02UL
#define PMP_EXECUTE 0x04UL
#define PMP_UP_TO   0x08UL /* from the address of the entry before */
#define PMP_BLOCK   0x18UL /* an aligned power of two */

/* Of the entries that match an address, the lowest counts. */
#define PMP_ENTRY(index, bits) ((bits) << 8 * (index))
#define PMP_DEVICES                                                                                \
    (PMP_ENTRY(0, PMP_BLOCK | PMP_READ | PMP_WRITE) |                                              \
     PMP_ENTRY(1, PMP_BLOCK | PMP_READ | PMP_WRITE))

static uint64_t pmp_block(uint64_t start, uint64_t size)
{
    return (start | (size / 2 - 1)) >> 2;
}

static void grant_devices_and(uint64_t entries)
{
    CSR_WRITE(pmpaddr0, pmp_block(BOARD_UART, BOARD_PAGE_SIZE));
    CSR_WRITE(pmpaddr1, pmp_block(BOARD_POWER, BOARD_PAGE_SIZE));
    CSR_WRITE(pmpcfg0, PMP_DEVICES | entries);
    if (CSR_READ(pmpcfg0) != (PMP_DEVICES | entries))
        refuse(unmet_need);
    __asm__ volatile("sfence.vma");
}

/* The paper assumes that a kernel's code cannot be changed. */
void confine_small_kernel(void)
{
    CSR_WRITE(pmpaddr2, pmp_block(SUPERVISOR_CODE, SUPERVISOR_SIZE));
    CSR_WRITE(pmpaddr3, pmp_block(SUPERVISOR_DATA, SUPERVISOR_SIZE));
    grant_devices_and(PMP_ENTRY(2, PMP_BLOCK | PMP_READ | PMP_EXECUTE) |
                      PMP_ENTRY(3, PMP_BLOCK | PMP_READ | PMP_WRITE));
}

/* Any page may come to hold a program's code. Entries 2 and 3 are kept for the kernel's. */
void confine_linux(void)
{
    CSR_WRITE(pmpaddr4, SUPERVISOR_CODE >> 2);
    CSR_WRITE(pmpaddr5, BOARD_RAM_LIMIT >> 2);
    grant_devices_and(PMP_ENTRY(5, PMP_UP_TO | PMP_READ | PMP_WRITE | PMP_EXECUTE));
}

void protect_linux_code(uint64_t end)
{
    CSR_WRITE(pmpaddr2, SUPERVISOR_CODE >> 2);
    CSR_WRITE(pmpaddr3, end >> 2);
    grant_devices_and(CSR_READ(pmpcfg0) | PMP_ENTRY(3, PMP_UP_TO | PMP_READ | PMP_EXECUTE));
}
