/* The helper's memory, as only root can see it. */
#include "backends/process/helper.h"
#include "support/secret.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

static bool is_locked(pid_t pid, uintptr_t address)
{
    const struct mapping *mapping = mappings_of(pid);

    while (mapping->size && address - (uintptr_t)mapping->start >= mapping->size)
        mapping++;
    require(mapping->size);
    return mapping->is_locked;
}

static void assert_all_places_locked(void)
{
    pid_t helper = helper_pid();

    for (int place = 0; place < PLACE_COUNT; place++) {
        if (!is_locked(helper, ASK(address_of, place)))
            fail_msg("place %d is not locked", place);
    }
    /* The slow call takes one thread's stack, so the next call gets another's. */
    pthread_t thread = start_slow_call();
    require(is_locked(helper, ASK(address_of_stack)));
    join_thread(thread);
}

static void load_everywhere(void)
{
    ASK(load_secret, pipe_with_secret(), EVERYWHERE);
}

TEST(data_heap_and_stacks_are_locked)
{
    require(!is_locked(getpid(), (uintptr_t)&vault));
    open_probe();
    load_everywhere();
    assert_all_places_locked();
}

TEST(a_forked_copy_locks_old_and_new_memory)
{
    open_probe();
    load_everywhere();
    IN_CHILD () {
        ASK(load_secret, pipe_with_secret(), 0);
        assert_all_places_locked();
    }
    IN_CHILD () {
        pid_t helper = helper_pid();

        for (int place = 0; place < PLACE_COUNT; place++)
            require(place == IN_STACK || place == IN_TLS ||
                    is_locked(helper, ASK(address_of, place)));
    }
}

TEST(a_standby_is_locked_while_it_waits)
{
    size_t checked = 0;

    mark_offspring();
    open_probe_with(OPTIONS(.flags = PRIVCALL_RESTART));
    load_everywhere();
    assert_ok(privcall_lock(vault));
    for (const pid_t *pid = offspring(); *pid; pid++, checked++)
        require(is_locked(*pid, ASK(address_of, IN_DATA)) &&
                is_locked(*pid, ASK(address_of, IN_HEAP)));
    require(checked >= 2);
}

TEST(the_vaults_copy_of_an_argument_is_wiped_after_the_call)
{
    static unsigned char bytes[100 * KIB];

    choose_secret();
    open_probe();
    pid_t helper = helper_pid();
    spell_secret(bytes + 1000, SECRET_SIZE);
    ASK(checksum, bytes, 2000);
    ASK(checksum, bytes, sizeof bytes);
    ASK(file_checksum, pipe_with_secret());
    ASK(copy_file, file_holding(bytes, sizeof bytes), file_holding("", 0));
    require(!secret_is_in_process(helper));
    ASK(load_secret, pipe_with_secret(), 1U << IN_HEAP);
    require(secret_is_in_process(helper));
}

/* Lets the traced helper run out, and searches it as each thread is about to go. */
static bool secret_is_there_at_the_end(void)
{
    bool has_searched = false;
    bool found = false;
    int status;

    for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) > 0;) {
        int event = status >> 16;

        if (!WIFSTOPPED(status))
            continue;
        if (event == PTRACE_EVENT_EXIT) {
            found = secret_is_in_process(thread);
            has_searched = true;
        }
        ptrace(PTRACE_CONT, thread, 0, event ? 0 : WSTOPSIG(status));
    }
    require(has_searched);
    return found;
}

static bool outlasts(pid_t helper, bool by_close)
{
    struct {
        atomic_bool is_traced;
        bool found;
    } *watch = shared_memory(sizeof *watch);
    pid_t tracer;

    IN_BACKGROUND (tracer) {
        close_vault(); /* or this child would keep a standby alive */
        for (const pid_t *thread = threads_of(helper); *thread; thread++)
            require(ptrace(PTRACE_SEIZE, *thread, 0, PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL) == 0);
        watch->is_traced = true;
        watch->found = secret_is_there_at_the_end();
    }
    assert_eventually(watch->is_traced);
    if (by_close)
        close_vault();
    else
        require(kill(helper, SIGKILL) == 0);
    assert_passed(tracer);
    close_vault();
    return watch->found;
}

static bool outlasts_the_vault(enum probe_place place, bool by_close)
{
    open_probe_with(OPTIONS(.flags = PRIVCALL_NO_FORK));
    call_side_by_side();
    ASK(load_secret, pipe_with_secret(), 1U << place);
    return outlasts(helper_pid(), by_close);
}

static bool outlasts_a_shared_standby(bool by_close)
{
    assert_eventually(count_offspring() == 0);
    open_probe_with(OPTIONS(.flags = PRIVCALL_STATELESS));
    ASK(load_secret, pipe_with_secret(), 1U << IN_DATA | 1U << IN_HEAP);
    assert_ok(privcall_lock(vault));
    return outlasts(offspring()[offspring()[0] == helper_pid()], by_close);
}

TEST(a_standby_that_children_share_is_wiped_when_the_last_lets_go)
{
    choose_secret();
    mark_offspring();
    assert_true(outlasts_a_shared_standby(false));
    assert_false(outlasts_a_shared_standby(true));
}

TEST(close_wipes_data_heap_stacks_tls_and_shared_variables)
{
    choose_secret();
    for (int place = 0; place < PLACE_COUNT; place++) {
        if (!outlasts_the_vault(place, false))
            fail_msg("the control did not find the secret in place %d", place);
        if (outlasts_the_vault(place, true))
            fail_msg("close left the secret in place %d", place);
    }
}

TEST(the_helper_gets_none_of_the_programs_memory_or_environment)
{
    static char setting[64] = "UNRELATED=";

    choose_secret();
    spell_secret(setting + strlen(setting), SECRET_SIZE);
    require(putenv(setting) == 0 && secret_is_in_process(getpid()));
    open_probe();
    require(!secret_is_in_process(helper_pid()));
}
