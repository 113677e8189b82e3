/* A vault's registers are never seen or set from outside. */
#include "specimen_fixture.h"

#include <asm/prctl.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <string.h>
#include <sys/klog.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <x86intrin.h>

#define USER_CS     0x33
#define TRAP_FLAG   0x100
#define LONG_SUM    (2499975000LL << 16)
#define MANY_EVENTS 10
#define CLEAR_LOG   5

struct sightings {
    size_t events, general, floating, other_rings;
};

static volatile struct sightings seen;

static void hold_in_vault(void)
{
    for (int64_t limit = now_ms() + PATIENCE_MS; seen.events < MANY_EVENTS;) {
        SPECIMEN(hold, HOLD_ROUNDS);
        require(now_ms() < limit);
    }
}

static void hold_in_program(void)
{
    hold_marker(HOLD_ROUNDS);
}

static void assert_saw_nothing(void)
{
    require(seen.events >= MANY_EVENTS);
    require(seen.general == 0 && seen.floating == 0 && seen.other_rings == 0);
}

static void inspect_frame(__attribute__((unused)) int signal,
                          __attribute__((unused)) siginfo_t *info, void *context)
{
    const mcontext_t *state = &((ucontext_t *)context)->uc_mcontext;

    seen.events++;
    seen.general += count_markers(state->gregs, sizeof state->gregs);
    seen.floating += count_markers(state->fpregs, sizeof *state->fpregs);
    seen.other_rings += (state->gregs[REG_CSGSFS] & 0xffff) != USER_CS;
}

TEST(a_signal_frame_holds_no_register_of_the_vault)
{
    open_specimen_as_user();
    interrupt_at_1_khz(inspect_frame);
    hold_in_vault();
    assert_saw_nothing();
    hold_in_program();
    require(seen.general > 0 && seen.floating > 0);
}

static size_t markers_in_floating_registers(void)
{
    _Alignas(16) char state[512] = {0};

    _fxsave(state);
    return count_markers(state, sizeof state);
}

/* Gives the gate's result, and every register that ring 2 can name but ecx and edx. */
static void enter_and_look(uint64_t registers[5], int64_t *answer)
{
    static const uint16_t gate[] = {0, 0, PC_RING_ENTER_GATE};

    registers[2] = PC_RING_LANE_ID(0, 1);
    registers[3] = SPECIMEN_NR_LEAVE_AT_ONCE % 1024;
    __asm__ volatile("mov %%rbp, %%r12\n\t"
                     "lcall *%[gate]\n\t"
                     "xchg %%rbp, %%r12\n\t"
                     "mov %%r12, %%rdx"
                     : "=a"(registers[0]), "=b"(registers[1]), "+D"(registers[2]),
                       "+S"(registers[3]), "=d"(registers[4]), "=c"(*answer)
                     : [gate] "m"(gate)
                     : "r8", "r9", "r10", "r11", "r12", "memory");
}

TEST(no_general_register_of_the_vault_is_left_after_a_call)
{
    uint64_t registers[5];
    int64_t answer;

    open_specimen_as_user();
    do
        enter_and_look(registers, &answer);
    while (registers[0] != PC_RING_DONE);
    assert_int_equal(count_markers(registers, sizeof registers), 0);
    assert_int_equal(count_markers(&answer, sizeof answer), 1);
}

TEST(no_floating_register_of_the_vault_is_left_after_a_call)
{
    open_specimen_as_user();
    SPECIMEN(hold, 1);
    assert_int_equal(markers_in_floating_registers(), 0);
    hold_marker(1);
    require(markers_in_floating_registers() >= 2);
}

/* Signals at such a rate also land inside the gates. */
TEST(a_call_that_signals_interrupt_gives_the_right_answer)
{
    open_specimen_as_user();
    interrupt_at_1_khz(inspect_frame);
    while (seen.events < 2000) {
        assert_int_equal(SPECIMEN(long_sum), LONG_SUM);
        for (int i = 0; i < 1000; i++)
            assert_int_equal(SPECIMEN(nothing), 0);
    }
    assert_saw_nothing();
}

static void inspect_tracee(pid_t child)
{
    struct user_regs_struct general;
    struct user_fpregs_struct floating;

    require(ptrace(PTRACE_GETREGS, child, 0, &general) == 0);
    require(ptrace(PTRACE_GETFPREGS, child, 0, &floating) == 0);
    seen.events++;
    seen.general += count_markers(&general, sizeof general);
    seen.floating += count_markers(&floating, sizeof floating);
    seen.other_rings += general.cs != USER_CS;
}

static void run_on_cpu(int cpu)
{
    cpu_set_t only = {0};

    CPU_SET(cpu, &only);
    require(sched_setaffinity(0, sizeof only, &only) == 0);
}

static pid_t start_holder(bool in_vault)
{
    volatile bool *is_ready = shared_memory(sizeof *is_ready);
    pid_t child;

    IN_BACKGROUND (child) {
        open_specimen();
        run_on_cpu(1);
        *is_ready = true;
        if (in_vault)
            SPECIMEN(hold, UINT32_MAX);
        hold_marker(UINT32_MAX);
    }
    assert_eventually(*is_ready);
    return child;
}

static void trace(bool in_vault)
{
    pid_t child = start_holder(in_vault);

    require(ptrace(PTRACE_SEIZE, child, 0, 0) == 0);
    for (int stop = 0; stop < 2 * MANY_EVENTS; stop++) {
        sleep_ms(5);
        require(ptrace(PTRACE_INTERRUPT, child, 0, 0) == 0 && WIFSTOPPED(wait_status(child)));
        inspect_tracee(child);
        assert_errno(EIO, ptrace(PTRACE_POKEUSER, child, offsetof(struct user, regs.cs), 0x16));
        assert_errno(EIO, ptrace(PTRACE_POKEUSER, child, offsetof(struct user, regs.ss), 0x1e));
        require(ptrace(PTRACE_CONT, child, 0, 0) == 0);
    }
    require(kill(child, SIGKILL) == 0 && WIFSIGNALED(wait_status(child)));
}

TEST(a_tracer_sees_no_register_of_the_vault)
{
    become_user();
    trace(true);
    assert_saw_nothing();
    trace(false);
    require(seen.general > 0 && seen.floating > 0);
}

static void set_trap_flag(bool on)
{
    __writeeflags((__readeflags() & ~TRAP_FLAG) | (on ? TRAP_FLAG : 0));
}

TEST(single_stepping_ends_at_the_gate)
{
    struct sigaction action = {.sa_sigaction = inspect_frame, .sa_flags = SA_SIGINFO};

    open_specimen_as_user();
    require(sigaction(SIGTRAP, &action, NULL) == 0);
    set_trap_flag(true);
    SPECIMEN(hold, 100000);
    set_trap_flag(false);
    assert_saw_nothing();
    require(seen.events < 100000);
    set_trap_flag(true);
    hold_marker(10);
    set_trap_flag(false);
    require(seen.general > 0);
}

static bool watchpoint_fires(bool in_vault)
{
    uint32_t *volatile *watched = shared_memory(sizeof *watched);
    const long on_any_access_of_4_bytes = 0xf0001;
    pid_t child;

    IN_BACKGROUND (child) {
        open_specimen();
        *watched = in_vault ? plant_secret() : plant_control();
        require(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 && raise(SIGSTOP) == 0);
        require(in_vault ? SPECIMEN(is_intact) : *(volatile uint32_t *)*watched);
    }
    require(WIFSTOPPED(wait_status(child)));
    require(ptrace(PTRACE_POKEUSER, child, offsetof(struct user, u_debugreg[0]), *watched) == 0);
    require(ptrace(PTRACE_POKEUSER, child, offsetof(struct user, u_debugreg[7]),
                   on_any_access_of_4_bytes) == 0);
    require(ptrace(PTRACE_CONT, child, 0, 0) == 0);

    int status = wait_status(child);
    require(status == W_EXITCODE(PASSED, 0) || status == W_STOPCODE(SIGTRAP));
    return WIFSTOPPED(status);
}

TEST(a_hardware_watchpoint_does_not_fire_in_the_vault)
{
    become_user();
    require(!watchpoint_fires(true));
    require(watchpoint_fires(false));
}

/* As root, since Debian keeps perf from other users. */
TEST(a_perf_sample_holds_no_register_of_the_vault)
{
    const size_t page = 4096, size = 64 * page;
    struct perf_event_attr sampling = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof sampling,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = 1000000,
        .sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR,
        .sample_regs_user = 0xff,
        .sample_regs_intr = 0xff,
    };

    open_specimen();
    int event = (int)syscall(SYS_perf_event_open, &sampling, 0, -1, -1, 0);
    struct perf_event_mmap_page *log = mmap(NULL, page + size, PROT_READ, MAP_SHARED, event, 0);
    require(log != MAP_FAILED);
    SPECIMEN(hold, HOLD_ROUNDS);
    require(log->data_head > 1000);
    assert_int_equal(count_markers((char *)log + page, size), 0);
    hold_in_program();
    require(count_markers((char *)log + page, size) > 0);
}

/*
 * The kernel sends each other CPU a non-maskable interrupt, and logs the registers that it finds.
 * Now and then one lands in another interrupt's stub, a gap that docs/ring.md names.
 */
static size_t markers_that_nmis_log(bool in_vault)
{
    int log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK);
    size_t user_frames = 0, markers = 0;
    bool is_in_stub = false;
    char line[2048];
    pid_t child = start_holder(in_vault);

    require(log >= 0 && lseek(log, 0, SEEK_END) == 0);
    run_on_cpu(0);
    for (int round = 0; round < 5; round++) {
        sleep_ms(20);
        write_setting("/proc/sysrq-trigger", "l");
        for (ssize_t size; (size = read(log, line, sizeof line - 1)) > 0;) {
            line[size] = '\0';
            user_frames += strstr(line, "RSP: 002b:") != NULL;
            if (strstr(line, "RIP: "))
                is_in_stub = strstr(line, "RIP: 0010:0xfffffe80" /* ring 0, in the gate area */);
            markers += !is_in_stub && strstr(line, "a3c56e18" /* the marker */);
        }
    }
    require(user_frames > 5);
    require(kill(child, SIGKILL) == 0 && wait_status(child) == SIGKILL);
    return markers;
}

TEST(a_non_maskable_interrupt_finds_no_register_of_the_vault)
{
    assert_int_equal(markers_that_nmis_log(true), 0);
    require(markers_that_nmis_log(false) > 0);
    /* The guest would take these traces for a warning. So this check runs before the others. */
    require(klogctl(CLEAR_LOG, NULL, 0) == 0);
}

#define GIVE_FLAGS  "\x9c\x58\xc3"                 /* pushf; pop %eax; ret */
#define GIVE_MXCSR  "\x50\x0f\xae\x1c\x24\x58\xc3" /* push %eax; stmxcsr (%esp); pop %eax; ret */
#define NESTED_TASK 0x4000

TEST(the_program_and_the_vault_each_keep_their_own_settings)
{
    unsigned long base = 0;

    open_specimen_as_user();
    require(syscall(SYS_arch_prctl, ARCH_SET_GS, &base) == 0);
    _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
    __writeeflags(__readeflags() | NESTED_TASK);
    assert_int_equal(EXECUTE(GIVE_FLAGS) & NESTED_TASK, 0);
    assert_int_equal(EXECUTE(GIVE_MXCSR), _MM_MASK_MASK);
    SPECIMEN(hold, HOLD_ROUNDS);
    assert_int_equal(_MM_GET_ROUNDING_MODE(), _MM_ROUND_UP);
    require(syscall(SYS_arch_prctl, ARCH_GET_GS, &base) == 0);
    assert_int_equal(base, (unsigned long)&base);
}
