/* The guard stands between the kernel and every handler. A program must not be able to tell. */
#include "keyed_fixture.h"

#include "support/proc.h"

#include <execinfo.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>

#define MARKER_LESS_ONE 0x5ec2e75ec2e75ec1

static volatile uint64_t marker_less_one = MARKER_LESS_ONE;
static atomic_int handled;
static siginfo_t seen;
static sigset_t blocked_in_handler;
static sigjmp_buf escape;

static void note(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    seen = *info;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked_in_handler);
    handled++;
}

static void note_and_escape(int number, siginfo_t *info, void *context)
{
    note(number, info, context);
    siglongjmp(escape, 1);
}

static bool is_blocked(int number)
{
    sigset_t blocked;

    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    return sigismember(&blocked, number);
}

static void tick_every(long microseconds)
{
    struct itimerval every = {{0, microseconds}, {0, microseconds}};

    require(setitimer(ITIMER_REAL, &every, NULL) == 0);
}

TEST(a_handler_from_before_the_guard_keeps_its_information_and_masks)
{
    struct sigaction action = {.sa_sigaction = note, .sa_flags = SA_SIGINFO}, now;

    sigaddset(&action.sa_mask, SIGUSR2);
    require(sigaction(SIGUSR1, &action, NULL) == 0);
    open_keyed();
    require(sigqueue(getpid(), SIGUSR1, (union sigval){.sival_int = 77}) == 0);
    assert_int_equal(seen.si_value.sival_int, 77);
    require(sigismember(&blocked_in_handler, SIGUSR1) && sigismember(&blocked_in_handler, SIGUSR2));
    require(!sigismember(&blocked_in_handler, SIGTERM) && !is_blocked(SIGUSR1));
    require(sigaction(SIGUSR1, NULL, &now) == 0 && now.sa_sigaction == note);
    require(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = SIG_DFL}, NULL) == 0);
    require(sigaction(SIGSEGV, NULL, &now) == 0 && now.sa_handler == SIG_DFL);
    assert_errno(EINVAL, sigaction(SIGKILL, &action, NULL));
}

TEST(a_handler_may_be_for_once_and_may_leave_its_signal_unblocked)
{
    pid_t child;

    open_keyed();
    IN_BACKGROUND (child) {
        handle(SIGUSR1, note, SA_RESETHAND | SA_NODEFER);
        require(raise(SIGUSR1) == 0 && handled == 1 && !sigismember(&blocked_in_handler, SIGUSR1));
        (void)raise(SIGUSR1);
    }
    assert_int_equal(wait_status(child), SIGUSR1);
}

static int ends[2];

static void feed_pipe(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    if (++handled == 3)
        require(write(ends[1], "x", 1) == 1);
}

TEST(a_system_call_is_restarted_only_if_the_handler_says_so)
{
    char byte;

    open_keyed();
    require(pipe(ends) == 0);
    handle(SIGALRM, feed_pipe, SA_RESTART);
    tick_every(20000);
    assert_int_equal(read(ends[0], &byte, 1), 1);
    handle(SIGALRM, feed_pipe, 0);
    assert_errno(EINTR, read(ends[0], &byte, 1));
}

static void spoil_registers(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    __asm__ volatile("xorps %%xmm5, %%xmm5; fninit; xor %%r9d, %%r9d" : : : "xmm5", "r9", "cc");
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RAX] = 42;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += 2;
}

TEST(a_return_restores_every_register_with_the_handlers_changes)
{
    int key = pkey_alloc(0, 0);
    uint64_t edited = 0, vector = 0, general = 0;
    bool carry = false;
    long double extended = 1.25L;

    open_keyed();
    handle(SIGILL, spoil_registers, 0);
    __asm__ volatile("mov $7, %%r9d; movq %%r9, %%xmm5; stc; ud2; movq %%xmm5, %1; mov %%r9, %2"
                     : "+a"(edited), "=r"(vector), "=r"(general), "=@ccc"(carry), "+t"(extended)
                     :
                     : "xmm5", "r9");
    require(edited == 42 && vector == 7 && general == 7 && carry && extended == 1.25L);
    assert_int_equal(pkey_get(key), 0);
}

static uintptr_t lowest_frame = UINTPTR_MAX, highest_frame;

static void note_depth(int number, siginfo_t *info, void *context)
{
    (void)number;
    require(info->si_value.sival_int == handled++);
    lowest_frame = (uintptr_t)context < lowest_frame ? (uintptr_t)context : lowest_frame;
    highest_frame = (uintptr_t)context > highest_frame ? (uintptr_t)context : highest_frame;
}

TEST(queued_signals_arrive_in_order_and_do_not_pile_up_on_the_stack)
{
    sigset_t one;

    open_keyed();
    handle(SIGRTMIN, note_depth, 0);
    require(sigemptyset(&one) == 0 && sigaddset(&one, SIGRTMIN) == 0);
    require(sigprocmask(SIG_BLOCK, &one, NULL) == 0);
    for (int i = 0; i < 500; i++)
        require(sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = i}) == 0);
    require(sigprocmask(SIG_UNBLOCK, &one, NULL) == 0);
    assert_int_equal(handled, 500);
    assert_in_range(highest_frame - lowest_frame, 0, 32 * KIB);
}

static bool holds_marker(const void *bytes, size_t size)
{
    for (size_t at = 0; at < size / sizeof(uint64_t); at++)
        if (((const volatile uint64_t *)bytes)[at] - 1 == marker_less_one)
            return true;
    return false;
}

static atomic_bool frame_had_marker;

static void search_frame(int number, siginfo_t *info, void *context)
{
    const ucontext_t *frame = context;

    (void)number, (void)info;
    if (holds_marker(&frame->uc_mcontext, sizeof frame->uc_mcontext) ||
        holds_marker(frame->uc_mcontext.fpregs, sizeof *frame->uc_mcontext.fpregs))
        frame_had_marker = true;
    handled++;
}

static void *end_after_signals(void *unused)
{
    sigset_t all;

    require(sigfillset(&all) == 0 && pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
    assert_eventually(handled >= 20);
    assert_ok(keyed_let_end(vault, NULL));
    return unused;
}

TEST(handlers_run_during_a_call_and_see_none_of_its_registers)
{
    static char alternate[64 * KIB];
    int64_t is_intact = 0;

    open_keyed();
    require(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL) == 0);
    handle(SIGALRM, search_frame, SA_ONSTACK);
    pthread_t ender = start_thread(end_after_signals, NULL);
    tick_every(2000);
    assert_ok(keyed_hold_marker(vault, &is_intact));
    join_thread(ender);
    require(is_intact && !frame_had_marker && !holds_marker(alternate, sizeof alternate));

    uint64_t control = marker_less_one + 1;
    for (int before = handled; handled < before + 2;)
        __asm__ volatile("" : "+x"(control));
    require(frame_had_marker);
}

/* They land on every instruction of the gate, in time. */
TEST(a_storm_of_signals_disturbs_no_call)
{
    int key = pkey_alloc(0, 0);

    open_probe();
    ASK(set, 12345);
    assert_ok(privcall_lock(vault));
    handle(SIGALRM, note, 0);
    for (int64_t end = now_ms() + 1000; now_ms() < end || handled < 50;) {
        struct itimerval once = {.it_value = {0, 1 + handled % 50}};
        int before = handled;
        require(setitimer(ITIMER_REAL, &once, NULL) == 0);
        while (handled == before) {
            assert_int_equal(ASK(get), 12345);
            ASK(set, 12345);
        }
        require(pkey_get(key) == 0 && !is_blocked(SIGALRM));
    }
}

static void *crash_with_all_blocked(void *how)
{
    sigset_t all;

    require(sigfillset(&all) == 0 && pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
    ASK(use_heap, 3, MIB);
    REFUSED(EOWNERDEAD, crash, (int)(intptr_t)how, 0);
    assert_error_mentions("SIGSEGV");
    require(is_blocked(SIGTERM));
    return NULL;
}

TEST(a_thread_that_blocks_every_signal_survives_a_crash)
{
    static const intptr_t ways[] = {BY_SEGV, BY_STACK_OVERFLOW};
    sigset_t all;

    require(sigfillset(&all) == 0 && sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    for (size_t i = 0; i < 2 * COUNT(ways); i++) {
        void *how = (void *)ways[i / 2]; /* NOLINT(performance-no-int-to-ptr) */
        open_probe();
        if (i % 2 == 0)
            crash_with_all_blocked(how);
        else
            join_thread(start_thread(crash_with_all_blocked, how));
        close_vault();
    }
}

static void *grow_the_heap(void *unused)
{
    ASK(use_heap, 3, MIB);
    return unused;
}

TEST(a_thread_that_starts_with_every_signal_blocked_can_call)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all;

    open_probe();
    require(sigfillset(&all) == 0 && pthread_attr_init(&attributes) == 0);
    require(pthread_attr_setsigmask_np(&attributes, &all) == 0);
    require(pthread_create(&thread, &attributes, grow_the_heap, NULL) == 0);
    join_thread(thread);
}

static long queue_as_if_trapped(int number)
{
    siginfo_t info = {.si_signo = number, .si_code = 1};

    return syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, &info);
}

TEST(no_signal_can_be_made_to_look_like_a_trapped_system_call)
{
    handle(SIGSYS, note, 0);
    require(queue_as_if_trapped(SIGSYS) == 0 && handled == 1);
    open_keyed();
    assert_errno(EPERM, queue_as_if_trapped(SIGSYS));
    assert_errno(EPERM, sigqueue(getpid(), SIGSYS, (union sigval){0}));
    require(raise(SIGSYS) == 0 && handled == 2);
}

/* The signal of a child's end has a trapped system call's code, and no filter sees it. */
TEST(sigsys_from_a_childs_end_is_not_taken_for_a_system_call)
{
    open_keyed();
    long child = syscall(SYS_clone, SIGSYS, NULL, NULL, NULL, NULL);
    if (child == 0) {
        sleep_ms(500);
        _exit(0);
    }
    require(child > 0);
    assert_fails(EOWNERDEAD, keyed_hold_marker(vault, NULL));
    assert_error_mentions("SIGSYS");
}

static volatile char *page_past_the_end_of_a_file(void)
{
    void *page = mmap(NULL, 4096, PROT_READ, MAP_SHARED, file_holding("", 0), 0);

    require(page != MAP_FAILED);
    return page;
}

TEST(the_programs_own_faults_reach_its_handlers_or_end_it_as_before)
{
    volatile char *unbacked = page_past_the_end_of_a_file();
    volatile char *forbidden = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const struct {
        volatile char *place;
        int signal;
    } faults[] = {{forbidden, SIGSEGV}, {unbacked, SIGBUS}};
    pid_t child;

    open_keyed();
    for (volatile size_t i = 0; i < COUNT(faults); i++) {
        IN_BACKGROUND (child) {
            require(signal(SIGSEGV, SIG_DFL) != SIG_ERR && signal(SIGBUS, SIG_DFL) != SIG_ERR);
            (void)*faults[i].place;
        }
        assert_int_equal(wait_status(child), faults[i].signal);
        handle(faults[i].signal, note_and_escape, 0);
        if (sigsetjmp(escape, 1) == 0)
            (void)*faults[i].place;
        assert_int_equal(seen.si_signo, faults[i].signal);
        assert_ptr_equal(seen.si_addr, faults[i].place);
        assert_ok(keyed_nothing(vault, NULL));
    }
}

static void *frames[32];

static void take_backtrace(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    handled = backtrace(frames, COUNT(frames));
}

TEST(a_backtrace_leads_out_of_a_handler)
{
    void *caller = __builtin_return_address(0);

    open_keyed();
    require(backtrace(frames, 1) == 1); /* loads libgcc, which a handler must not */
    handle(SIGUSR1, take_backtrace, 0);
    require(raise(SIGUSR1) == 0);
    assert_non_null(memmem(frames, (size_t)handled * sizeof *frames, &caller, sizeof caller));
}
