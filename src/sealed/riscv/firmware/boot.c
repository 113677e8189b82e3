/* Sets the machine up: memory protection, the keys, the timer, and which traps are delegated. */
#include "board.h"
#include "firmware.h"

#define ISA_HYPERVISOR        (1UL << ('H' - 'A'))
#define SUPERVISOR_INTERRUPTS 0x222
#define COUNTERS              0x7 /* cycle, time and instret */
#define OWN_TIMER             (1UL << 63)

/* All that user and supervisor mode can raise, but for illegal instructions. */
#define SUPERVISOR_EXCEPTIONS (0xb3ff & ~(1 << CAUSE_ILLEGAL_INSTRUCTION))

#define PMP_READ_WRITE   0x1bUL
#define PMP_READ_EXECUTE 0x1dUL

static uint64_t pmp_range(uint64_t start, uint64_t size)
{
    return (start | (size / 2 - 1)) >> 2;
}

/*
 * What no entry names is denied. That is the firmware, and also each device that could reach it
 * by DMA, which PMP does not check. The paper assumes that a kernel's code cannot be changed.
 */
static void confine_supervisor(void)
{
    uint64_t rights =
        PMP_READ_EXECUTE | PMP_READ_WRITE << 8 | PMP_READ_WRITE << 16 | PMP_READ_WRITE << 24;

    unmet_need = "no memory protection, so the keys would be readable; use -cpu rv64,pmp=true";
    CSR_WRITE(pmpaddr0, pmp_range(SUPERVISOR_CODE, SUPERVISOR_SIZE));
    CSR_WRITE(pmpaddr1, pmp_range(SUPERVISOR_DATA, SUPERVISOR_SIZE));
    CSR_WRITE(pmpaddr2, pmp_range(BOARD_UART, BOARD_PAGE_SIZE));
    CSR_WRITE(pmpaddr3, pmp_range(BOARD_POWER, BOARD_PAGE_SIZE));
    CSR_WRITE(pmpcfg0, rights);
    if (CSR_READ(pmpcfg0) != rights)
        refuse(unmet_need);
    __asm__ volatile("sfence.vma");
}

static void share_timer(void)
{
    unmet_need = "no timer for supervisor mode; use -cpu rv64,sstc=true";
    CSR_WRITE(mcounteren, COUNTERS);
    CSR_SET(0x30a /* menvcfg */, OWN_TIMER);
    CSR_WRITE(0x14d /* stimecmp */, UINT64_MAX);
}

void boot(void)
{
    /* A guest's kernel would look like the supervisor to handle_trap(). */
    if (CSR_READ(misa) & ISA_HYPERVISOR)
        refuse("the hypervisor extension is not supported; use -cpu rv64,h=false");
    confine_supervisor();
    draw_keys();
    share_timer();
    unmet_need = "a fault in the firmware itself; please report it";
#ifdef SEALED_TRACE
    console_write("firmware: this build prints every plain value, and protects nothing\n");
#endif

    CSR_WRITE(medeleg, SUPERVISOR_EXCEPTIONS);
    CSR_WRITE(mideleg, SUPERVISOR_INTERRUPTS);
    CSR_CLEAR(mstatus, STATUS_MPP);
    CSR_SET(mstatus, STATUS_MPP_SUPERVISOR);
    CSR_WRITE(mepc, SUPERVISOR_CODE);
}
