/* Unwinds from a signal at each instruction of one lazy binding, and prints how many there were. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>
#include <unwind.h>

int main(void);

static volatile sig_atomic_t steps, arrivals;

static _Unwind_Reason_Code count_arrival(struct _Unwind_Context *frame, void *unused)
{
    (void)unused;
    arrivals += _Unwind_GetRegionStart(frame) == (uintptr_t)main;
    return _URC_NO_REASON;
}

static void on_step(int number)
{
    (void)number;
    steps++;
    _Unwind_Backtrace(count_arrival, NULL);
}

int main(void)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = on_step}, NULL);
    raise(SIGTRAP); /* binds the unwinder itself */
    __asm__ volatile("pushfq; orq $0x100, (%rsp); popfq");
    getppid();
    __asm__ volatile("pushfq; andq $~0x100, (%rsp); popfq");
    printf("%d\n", steps);
    return steps != arrivals;
}
