#include "stall.h"

#include "backends/process/helper.h"
#include "base/futex.h"
#include "forms.h"

#include <stdlib.h>

#define LIMIT_MS 30000

static pid_t stop_own_vault(void)
{
    round_trip(1, 8, WHOLE);
    pid_t pid = (pid_t)(own_channel()->slots[PC_CONTROL].reply_futex & FUTEX_TID_MASK);

    assert_string_equal(proc_text(pid, "comm"), "privcall-vault\n");
    stop_process(pid);
    return pid;
}

/* pthread_create blocks signals too, but it does not spare the faults. */
static bool sleeps_with_signals_held(pid_t pid)
{
    uint64_t blocked = strtoull(status_of(pid, "SigBlk"), NULL, 16);

    return (blocked >> (SIGUSR2 - 1) & 1) != 0 && (blocked >> (SIGSEGV - 1) & 1) == 0 &&
           status_of(pid, "State")[0] == 'S';
}

/* A vault that is left stopped would outlive the test. */
static void wait_a_little(struct stall stall, int64_t limit, const char *failure)
{
    if (now_ms() > limit) {
        kill(stall.vault, SIGCONT);
        fail_msg("%s", failure);
    }
    sleep_ms(2);
}

struct stall start_stall(int number, sighandler_t action, void (*body)(void))
{
    _Atomic pid_t *stopped = shared_memory(sizeof *stopped);
    pid_t child;

    IN_BACKGROUND (child) {
        require(signal(number, action) != SIG_ERR);
        *stopped = stop_own_vault();
        body();
    }
    assert_eventually(*stopped != 0);
    struct stall stall = {child, *stopped};
    for (int64_t limit = now_ms() + LIMIT_MS; !sleeps_with_signals_held(child);)
        wait_a_little(stall, limit, "the program does not wait");
    return stall;
}

int finish_stall(struct stall stall)
{
    int64_t limit = now_ms() + LIMIT_MS;

    while (!has_ended(stall.program))
        wait_a_little(stall, limit, "the program is still there");
    while (!has_ended(stall.vault))
        wait_a_little(stall, limit, "its vault is still there");
    return wait_status(stall.program);
}
