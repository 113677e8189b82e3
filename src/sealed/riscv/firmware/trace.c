/* Prints operations, and counts instructions between two markers. Only for firmware-trace.elf. */
#include "trace.h"

#include "board.h"
#include "firmware.h"

#define READ_TIME      0xc0102073 /* csrr RD, time */
#define WRITE_STIMECMP 0x14d01073 /* csrw stimecmp, RS1 */
#define FIELD_RD       (31U << 7)
#define FIELD_RS1      (31U << 15)

/* The board's clock runs at 10 MHz, and `run` gives each instruction a nanosecond. */
#define INSTRUCTIONS_PER_TICK 100

uint64_t instructions_outside;

static bool is_tracing, is_clock_held;
static uint64_t instructions_at_start, instructions_at_hold, time_at_hold;

void trace_from_now_on(void)
{
    is_tracing = true;
}

/* Each event opens a line, since the supervisor may be in the middle of one. */
static void trace(const char *kind, const uint64_t *numbers, unsigned count)
{
    if (!is_tracing)
        return;
    console_write("\nclb ");
    console_write(kind);
    for (unsigned i = 0; i < count; i++)
        console_number(numbers[i]);
    console_write("\n");
}

/* QEMU counts an unknown opcode as an instruction, but not the use of a CSR that it refuses. */
static void count_csr_instruction(void)
{
    instructions_outside++;
}

void trace_operation(struct operation op, uint64_t tweak, uint64_t plain)
{
    plain &= UINT64_MAX << 8 * op.start & UINT64_MAX >> 8 * (7 - op.end);
    trace(op.decrypts ? "d" : "e", (uint64_t[]){op.key, op.start, op.end, tweak, plain}, 5);
}

void trace_key_write(uint64_t key)
{
    count_csr_instruction();
    trace("k", &key, 1);
}

/*
 * The firmware's own instructions advance the real clock, so a kernel that seals more would take
 * more interrupts and schedule differently. From here on there is no timer interrupt, and the
 * clock traps. It is never released, as the real one also depends on how fast the trace is read.
 */
static void hold_clock(void)
{
    time_at_hold = CSR_READ(time);
    instructions_at_hold = instructions_outside;
    CSR_WRITE(0x14d /* stimecmp */, UINT64_MAX);
    CSR_CLEAR(mcounteren, COUNTER_TIME);
    is_clock_held = true;
}

static bool use_held_clock(uint32_t bits, uint64_t *registers)
{
    uint64_t ticks = (instructions_outside - instructions_at_hold) / INSTRUCTIONS_PER_TICK;

    if ((bits & ~FIELD_RD) == READ_TIME)
        registers[(bits & FIELD_RD) >> 7] = time_at_hold + ticks;
    else if ((bits & ~FIELD_RS1) != WRITE_STIMECMP)
        return false;
    count_csr_instruction();
    return true;
}

bool trace_emulate(uint32_t bits, uint64_t registers[32])
{
    if (bits == TRACE_START) {
        if (!is_clock_held)
            hold_clock();
        instructions_at_start = instructions_outside;
        is_tracing = true;
        return true;
    }
    if (bits == TRACE_STOP) {
        /* The last instruction was this marker. */
        trace("c", (uint64_t[]){instructions_outside - instructions_at_start - 1}, 1);
        is_tracing = false;
        return true;
    }
    return is_clock_held && use_held_clock(bits, registers);
}
