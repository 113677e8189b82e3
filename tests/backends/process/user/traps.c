/* The filter refuses a call by SIGSYS, which must change nothing else about the helper's signals.
 */
#include "backends/process/helper.h"

#include <signal.h>
#include <sys/syscall.h>

TEST(a_librarys_own_signal_handler_may_be_refused_a_call_and_jump_out)
{
    open_probe();
    for (int round = 0; round < 3; round++)
        assert_int_equal(ASK(try_bad_instruction), 1);
}

TEST(a_sigsys_from_outside_ends_the_helper_and_is_never_taken_for_a_refusal)
{
    siginfo_t info = {.si_signo = SIGSYS, .si_errno = ENOSYS, .si_code = SI_QUEUE};

    open_probe();
    pid_t helper = helper_pid();
    require(syscall(SYS_rt_sigqueueinfo, helper, SIGSYS, &info) == 0);
    assert_eventually(has_ended(helper));
    assert_dead();
    assert_error_mentions("SIGSYS");
}

TEST(a_bad_pointer_to_a_signal_mask_or_action_gives_efault)
{
    open_probe();
    REFUSED(EFAULT, change_signals_badly, SYS_rt_sigprocmask, false);
    REFUSED(EFAULT, change_signals_badly, SYS_rt_sigprocmask, true);
    REFUSED(EFAULT, change_signals_badly, SYS_rt_sigaction, false);
    REFUSED(EFAULT, change_signals_badly, SYS_rt_sigaction, true);
    assert_alive();
}
