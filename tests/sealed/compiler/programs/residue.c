/* Uses a field, then says whether the stack below has its value. The value comes from a global, so
 * that main never has it in a register. */
#include "check.h"

#define DEPTH 2048

struct pair {
    uint32_t secret PRIVCALL_SEALED;
    uint32_t other PRIVCALL_SEALED;
};

struct pair pair = {0x5ec2e75e, 7};
volatile uint32_t sink;
static unsigned char snapshot[DEPTH];

/* What any callee may do: it saves every register that it could find a value in. */
void save_registers(void);
__asm__("save_registers:\n"
        ".irp r, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n"
        "push %\\r\n"
        ".endr\n"
        "add $120, %rsp\n"
        "ret\n");

static __attribute__((noinline)) void done_before_the_call(void)
{
    uint32_t secret = pair.secret;
    sink = secret;
    sink = secret > pair.other;
    save_registers();
}

static __attribute__((noinline)) void kept_across_the_call(void)
{
    uint32_t secret = pair.secret; /* reported */
    save_registers();
    sink = secret;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 1;
    void (*use)(void) = argv[1][0] == 'k' ? kept_across_the_call : done_before_the_call;
    use();
    volatile unsigned char *top;
    __asm__ volatile("mov %%rsp, %0" : "=r"(top));
    for (int i = 0; i < DEPTH; i++)
        snapshot[i] = top[i - DEPTH];
    puts(shows(snapshot, DEPTH, 0x5ec2e75e) ? "on the stack" : "nowhere");
}
