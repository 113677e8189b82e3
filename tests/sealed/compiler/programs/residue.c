/* Uses a field in several ways, and emits how often a callee finds its value on the stack. */
#include "pressure.h"

#include <privcall/sealed.h>

#include <stdint.h>

#define SECRET   0x5ec2e75eU
#define DEPTH    8192
#define NOINLINE __attribute__((noinline))

void emit(uint64_t number);

struct {
    uint32_t secret PRIVCALL_SEALED;
    uint32_t copy PRIVCALL_SEALED;
    uint64_t many[32] PRIVCALL_SEALED_UNCHECKED;
} fields = {.secret = SECRET, .many = {[0 ... 31] = SECRET}};

volatile uint32_t sink, input = SECRET;
/* The search goes by the complement, so that it leaves no copy itself. */
static volatile uint32_t complement = ~SECRET;
static volatile uint32_t *top;
static unsigned found;

void search(void)
{
    for (int i = 1; i <= DEPTH / 4; i++)
        found += (top[-i] ^ complement) == UINT32_MAX;
}

/* What any callee may do: it saves every register that it could find a value in. */
void look(void);
#ifdef __riscv
__asm__("look: addi sp, sp, -256\n"
        ".irp n, 1,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        "sd x\\n, 8 * \\n(sp)\n"
        ".endr\n"
        "call search; ld ra, 8(sp); addi sp, sp, 256; ret");
#else
__asm__("look:\n"
        ".irp r, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n"
        "push %\\r\n"
        ".endr\n"
        "call search; add $120, %rsp; ret");
#endif

static void done_before_the_call(void)
{
    sink = fields.secret;
    look();
}

static void kept_across_the_call(void)
{
    uint32_t secret = fields.secret;
    look();
    sink = secret;
}

static void dead_after_a_call(void)
{
    kept_across_the_call();
    look();
    sink = 0;
}

static void under_pressure(void)
{
    uint32_t secret = fields.secret;
    PRESSURE;
    look();
    sink = secret;
}

static void on_one_of_two_paths(void)
{
    uint32_t secret = complement ? fields.secret : sink;
    PRESSURE;
    look();
    sink = secret;
}

static void on_its_way_to_a_field(void)
{
    uint32_t secret = input;
    look();
    fields.copy = secret;
    look();
    sink = 0;
}

static void in_a_loop(void)
{
    uint32_t secret = fields.secret;
    for (sink = 0; sink < 3; sink++) {
        look();
        input = secret;
    }
}

#define FOUR(step, n) step(n##0) step(n##1) step(n##2) step(n##3)
#define ALL(step)                                                                                  \
    FOUR(step, 0)                                                                                  \
    FOUR(step, 1)                                                                                  \
    FOUR(step, 2) FOUR(step, 3) FOUR(step, 4) FOUR(step, 5) FOUR(step, 6) FOUR(step, 7)
#define READ(n) uint64_t value##n = fields.many[(n) / 10 * 4 + (n) % 10];
#define USE(n)  __asm__ volatile("" : "+r"(value##n));

/* No register is free, or without a secret, where these are spilled. */
static void in_every_register(void)
{
    ALL(READ) ALL(USE) ALL(USE) look();
}

static NOINLINE void wipe_stack(void)
{
    volatile char below[DEPTH];
    for (int i = 0; i < DEPTH; i++)
        below[i] = 0;
    PRESSURE;
}

void program(__attribute__((unused)) uint64_t n)
{
    static void (*volatile const uses[])(void) = {
        done_before_the_call, kept_across_the_call,  dead_after_a_call, under_pressure,
        on_one_of_two_paths,  on_its_way_to_a_field, in_a_loop,         in_every_register};

    top = __builtin_frame_address(0);
    for (unsigned i = 0; i < sizeof uses / sizeof *uses; i++) {
        wipe_stack();
        found = 0;
        uses[i]();
        emit(found);
    }
}
