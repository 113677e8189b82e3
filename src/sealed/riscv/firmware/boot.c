/* Sets the machine up: memory protection, the keys, the timer, and which traps are delegated. */
#include "board.h"
#include "firmware.h"
#include "trace.h"

#define ISA_HYPERVISOR        (1UL << ('H' - 'A'))
#define SUPERVISOR_INTERRUPTS 0x222
#define COUNTERS              0x7 /* cycle, time and instret */
#define OWN_TIMER             (1UL << 63)

/* All that user and supervisor mode can raise, but for illegal instructions. */
#define SUPERVISOR_EXCEPTIONS (0xb3ff & ~(1 << CAUSE_ILLEGAL_INSTRUCTION))

/* In the header of Linux's Image. */
#define LINUX_MAGIC       0x05435352
#define LINUX_MAGIC_PLACE 56

static void share_timer(void)
{
    unmet_need = "no timer for supervisor mode; use -cpu rv64,sstc=true";
    CSR_WRITE(mcounteren, COUNTERS);
    CSR_SET(0x30a /* menvcfg */, OWN_TIMER);
    CSR_WRITE(0x14d /* stimecmp */, UINT64_MAX);
}

uint64_t boot(uint64_t device_tree)
{
    bool is_linux = *(const uint32_t *)(SUPERVISOR_CODE + LINUX_MAGIC_PLACE) == LINUX_MAGIC;

    /* A guest's kernel would look like the supervisor to handle_trap(). */
    if (CSR_READ(misa) & ISA_HYPERVISOR)
        refuse("the hypervisor extension is not supported; use -cpu rv64,h=false");
    unmet_need = "no memory protection, so the keys would be readable; use -cpu rv64,pmp=true";
    if (is_linux)
        confine_linux();
    else
        confine_small_kernel();
    draw_keys();
    share_timer();
    unmet_need = "a fault in the firmware itself; please report it";
#ifdef SEALED_TRACE
    console_write("firmware: this build prints every plain value, and protects nothing\n");
    /* Linux takes too long to boot with a trace, so it waits for a marker. */
    if (!is_linux)
        trace_from_now_on();
#endif

    CSR_WRITE(medeleg, SUPERVISOR_EXCEPTIONS);
    if (is_linux) {
        CSR_CLEAR(medeleg, 1 << CAUSE_SUPERVISOR_CALL);
        CSR_WRITE(scounteren, COUNTER_TIME); /* Linux's vDSO reads the clock in user mode. */
    }
    CSR_WRITE(mideleg, SUPERVISOR_INTERRUPTS);
    CSR_CLEAR(mstatus, STATUS_MPP);
    CSR_SET(mstatus, STATUS_MPP_SUPERVISOR);
    CSR_WRITE(mepc, SUPERVISOR_CODE);
    return is_linux ? device_tree : 0;
}
