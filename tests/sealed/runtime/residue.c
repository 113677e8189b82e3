/* What an access leaves behind. */
#include "forms.h"
#include "stall.h"
#include "support/fixture.h"
#include "support/secret.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>

#define PAINT 0x5a

static unsigned char stack[64 * KIB];
static void (*volatile act)(void);

/* On a stack that nothing else uses, so that what is left there stays. */
static void run_on_own_stack(void (*body)(void))
{
    static ucontext_t here;
    static ucontext_t there;

    require(getcontext(&there) == 0);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    there.uc_link = &here;
    makecontext(&there, body, 0);
    require(swapcontext(&here, &there) == 0);
}

static uint64_t plain;
static uint64_t word;

/* In assembly, so that the test makes no copy itself. rbx stands for a caller's live value. */
#define CALL(function, input, output)                                                              \
    __asm__ volatile("mov %%rsp, %%r12; sub $128, %%rsp; and $-16, %%rsp\n\t"                      \
                     "mov %[in], %%rdi; mov %[live], %%rbx; mov $8, %%esi; mov %[form], %%edx\n\t" \
                     "call " #function "@PLT\n\t"                                                  \
                     "mov %%rax, %[out]; xor %%eax, %%eax; xor %%ebx, %%ebx; mov %%r12, %%rsp"     \
                     : [out] "=m"(output)                                                          \
                     : [in] "m"(input), [live] "m"(plain), [form] "i"(WHOLE)                       \
                     : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12",  \
                       "memory", "cc")

static void seal(void)
{
    CALL(privcall_detail_seal, plain, word);
}

static void unseal(void)
{
    CALL(privcall_detail_unseal, word, plain);
}

static void ignore(__attribute__((unused)) int signal)
{
}

/* The signal's frame puts every register in memory. */
static void act_and_save_registers(void)
{
    act();
    require(raise(SIGUSR1) == 0);
}

static bool leaves_the_value(void (*access)(void), bool saves_registers)
{
    require(signal(SIGUSR1, ignore) != SIG_ERR);
    act = access;
    spell_secret(&plain, sizeof plain);
    run_on_own_stack(saves_registers ? act_and_save_registers : access);
    require(secret_is_in(&plain, sizeof plain));
    explicit_bzero(&plain, sizeof plain);
    return secret_is_in_own_memory();
}

TEST(no_plain_value_stays_in_memory_or_in_a_register)
{
    choose_secret();
    for (int saves_registers = 0; saves_registers < 2; saves_registers++) {
        assert_false(leaves_the_value(seal, saves_registers));
        assert_false(leaves_the_value(unseal, saves_registers));
    }
}

static void search_memory(__attribute__((unused)) int signal)
{
    explicit_bzero(&plain, sizeof plain);
    _exit(secret_is_in_own_memory() ? 0 : PASSED);
}

static void seal_the_secret(void)
{
    choose_secret();
    spell_secret(&plain, sizeof plain);
    seal();
}

TEST(a_handler_that_gets_past_a_stopped_vault_finds_no_plain_value, SLOW)
{
    struct stall stall = start_stall(SIGTERM, search_memory, seal_the_secret);

    require(kill(stall.program, SIGTERM) == 0);
    assert_int_equal(finish_stall(stall), W_EXITCODE(PASSED, 0));
}

static void call_a_vault_directly(void)
{
    int64_t result;

    assert_ok(probe_give(vault, &result, plain));
}

TEST(control_an_ordinary_vault_call_does_leave_its_value)
{
    choose_secret();
    open_probe();
    assert_true(leaves_the_value(call_a_vault_directly, false));
}

static void *paint_and_access(__attribute__((unused)) void *unused)
{
    for (int i = 0; i < 300; i++) {
        size_t deepest = sizeof stack - 8 * KIB;

        if (i % 100 > 90) /* sparse calls take other paths than dense ones */
            sleep_ms(1);
        memset(stack + deepest, PAINT, 8 * KIB);
        run_on_own_stack(seal);
        while (stack[deepest] == PAINT)
            deepest++;
        require(memcmp(stack + deepest, (char[KIB]){0}, KIB) == 0);
    }
    return NULL;
}

TEST(an_access_writes_no_deeper_in_the_stack_than_it_wipes)
{
    paint_and_access(NULL);
    run_threads(1, paint_and_access);
}
