/*
 * System-call workloads, modelled on LMbench's. It runs as /init on firmware-trace.elf, which
 * counts between the markers. Its arguments choose workloads by name; with none, all run.
 */
#include "../../../src/sealed/riscv/isa.h"
#include "system.h"

#include <asm/signal.h>
#include <asm/stat.h>
#include <linux/fcntl.h>
#include <linux/mman.h>

/* The kernel leaves these to the C library's headers. */
#define AF_UNIX     1
#define SOCK_STREAM 1

#define PAGE_SIZE     4096L
#define FILE_PAGES    64
#define FILE_SIZE     (FILE_PAGES * PAGE_SIZE)
#define FILE_NAME     "/tmp/file"
#define SELECTED      100
#define RING_SIZE     8
#define FIRST_PRIVATE 3 /* Lower descriptors are the console. */
#define WARM_UP       4

#define MARK(marker) __asm__ volatile(".word %0" : : "i"(marker) : "memory")

/* A workload whose call fails would look cheap. */
#define MUST(...) must(sys(__VA_ARGS__), #__VA_ARGS__)

struct workload {
    const char *name;
    unsigned rounds;
    void (*prepare)(void);
    void (*round)(void);
};

/* Each workload has a process of its own, and so starts with these at zero. */
static int input, output;
static char byte;
static char *mapping;
static uint64_t selected[2];
static volatile unsigned signals_caught;

static _Noreturn void fail(const char *what)
{
    print("workloads: failed: ");
    print(what);
    print("\n");
    power_off();
}

static long must(long result, const char *call)
{
    if (result < 0)
        fail(call);
    return result;
}

static int open_file(const char *path, int flags)
{
    return MUST(__NR_openat, AT_FDCWD, path, flags, 0600);
}

static long fork_process(void)
{
    return MUST(__NR_clone, SIGCHLD);
}

static void wait_for(long child)
{
    int status = -1;

    MUST(__NR_wait4, child, &status);
    if (status != 0)
        fail("a child process");
}

static void nothing(void)
{
}

static void open_devices(void)
{
    input = open_file("/dev/zero", O_RDONLY);
    output = open_file("/dev/null", O_WRONLY);
}

static void open_input(void)
{
    input = open_file(FILE_NAME, O_RDONLY);
}

static void null_call(void)
{
    MUST(__NR_getppid);
}

static void read_byte(void)
{
    if (MUST(__NR_read, input, &byte, 1) != 1)
        fail("an early end of input");
}

static void write_byte(void)
{
    MUST(__NR_write, output, &byte, 1);
}

static void stat_path(void)
{
    struct stat status;
    MUST(__NR_newfstatat, AT_FDCWD, FILE_NAME, &status, 0);
}

static void stat_descriptor(void)
{
    struct stat status;
    MUST(__NR_fstat, input, &status);
}

static void open_and_close(void)
{
    MUST(__NR_close, open_file(FILE_NAME, O_RDONLY));
}

static void open_many(void)
{
    open_input();
    for (unsigned i = 0; i < SELECTED; i++) {
        long copy = MUST(__NR_dup, input);
        selected[copy / 64] |= 1UL << copy % 64;
    }
}

static void select_many(void)
{
    uint64_t writable[2] = {selected[0], selected[1]};
    long no_wait[2] = {0, 0};

    if (MUST(__NR_pselect6, input + SELECTED + 1, NULL, writable, NULL, no_wait) != SELECTED)
        fail("a file that is not ready");
}

static void install(int signal, void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler};
    MUST(__NR_rt_sigaction, signal, &action, NULL, sizeof action.sa_mask);
}

static void count_signal(int signal)
{
    (void)signal;
    signals_caught++;
}

static void install_handler(void)
{
    install(SIGUSR1, count_signal);
}

static void catch_signal(void)
{
    static long self;
    unsigned before = signals_caught;

    if (!self)
        self = MUST(__NR_getpid);
    MUST(__NR_kill, self, SIGUSR1);
    if (signals_caught == before)
        fail("a lost signal");
}

/* The registers follow a siginfo_t and the head of a ucontext, and begin with the pc. */
#define SAVED_PC_OFFSET 176

static void skip_store(int signal, void *information, char *context)
{
    (void)information;
    count_signal(signal);
    *(uint64_t *)(context + SAVED_PC_OFFSET) += 4;
}

static void map_file(void)
{
    mapping = (char *)MUST(__NR_mmap, NULL, FILE_SIZE, PROT_READ, MAP_SHARED, input, 0);
}

static void map_read_only(void)
{
    open_input();
    map_file();
    /* RISC-V passes all three arguments to every handler. */
    install(SIGSEGV, (void (*)(int))skip_store);
}

static void protection_fault(void)
{
    unsigned before = signals_caught;

    /* No compressed store has a size of one byte, so this has four bytes to skip. */
    __asm__ volatile("sb zero, (%0)" : : "r"(mapping) : "memory");
    if (signals_caught == before)
        fail("a store to a read-only page");
}

static void touch_pages(long stride)
{
    map_file();
    for (long offset = 0; offset < FILE_SIZE; offset += stride)
        (void)*(volatile char *)(mapping + offset);
    MUST(__NR_munmap, mapping, FILE_SIZE);
}

static void page_faults(void)
{
    touch_pages(PAGE_SIZE);
}

static void map_and_unmap(void)
{
    touch_pages(FILE_SIZE);
}

/* Starts a process that copies bytes from one descriptor to another, until its input ends. */
static void start_relay(int from, int to)
{
    if (fork_process() != 0)
        return;
    for (int other = FIRST_PRIVATE; other <= from || other <= to; other++) {
        if (other != from && other != to)
            sys(__NR_close, other);
    }
    while (MUST(__NR_read, from, &byte, 1) == 1)
        MUST(__NR_write, to, &byte, 1);
    exit_process(0);
}

static void make_ring(unsigned processes)
{
    int ends[2] = {0};

    MUST(__NR_pipe2, ends, 0);
    output = ends[1];
    for (unsigned i = 1; i < processes; i++) {
        int from = ends[0];
        MUST(__NR_pipe2, ends, 0);
        start_relay(from, ends[1]);
    }
    input = ends[0];
}

static void make_pair(void)
{
    make_ring(2);
}

static void make_large_ring(void)
{
    make_ring(RING_SIZE);
}

static void connect_sockets(void)
{
    int ends[2] = {0};

    MUST(__NR_socketpair, AF_UNIX, SOCK_STREAM, 0, ends);
    start_relay(ends[1], ends[1]);
    input = output = ends[0];
}

static void pass_byte_round(void)
{
    write_byte();
    read_byte();
}

static void fork_and_exit(void)
{
    long child = fork_process();

    if (child == 0)
        exit_process(0);
    wait_for(child);
}

static void fork_and_exec(void)
{
    static const char *const arguments[] = {"/init", "--exit", NULL};
    long child = fork_process();

    if (child == 0)
        MUST(__NR_execve, arguments[0], arguments, NULL);
    wait_for(child);
}

static void create_and_delete(void)
{
    MUST(__NR_close, open_file("/tmp/new", O_WRONLY | O_CREAT | O_EXCL));
    MUST(__NR_unlinkat, AT_FDCWD, "/tmp/new", 0);
}

/* A count has no noise to average out, so a few rounds are enough. */
static const struct workload workloads[] = {
    {"null-call", 16, nothing, null_call},
    {"read", 16, open_devices, read_byte},
    {"write", 16, open_devices, write_byte},
    {"stat", 16, nothing, stat_path},
    {"fstat", 16, open_input, stat_descriptor},
    {"open-close", 16, nothing, open_and_close},
    {"select", 4, open_many, select_many},
    {"signal-install", 16, nothing, install_handler},
    {"signal-catch", 16, install_handler, catch_signal},
    {"protection-fault", 16, map_read_only, protection_fault},
    {"page-fault", 4, open_input, page_faults},
    {"mmap", 8, open_input, map_and_unmap},
    {"pipe", 16, make_pair, pass_byte_round},
    {"unix-socket", 16, connect_sockets, pass_byte_round},
    {"context-switch", 4, make_large_ring, pass_byte_round},
    {"fork-exit", 8, nothing, fork_and_exit},
    {"fork-exec", 8, nothing, fork_and_exec},
    {"create-delete", 16, nothing, create_and_delete},
};

static void repeat(void (*round)(void), unsigned rounds)
{
    for (unsigned i = 0; i < rounds; i++)
        round();
}

/* It makes two parts of the trace. The first only warms the engine's buffer. */
static void measure(const struct workload *workload)
{
    workload->prepare();
    repeat(workload->round, WARM_UP);
    MARK(TRACE_START);
    workload->round();
    MARK(TRACE_STOP);
    MARK(TRACE_START);
    repeat(workload->round, workload->rounds);
    MARK(TRACE_STOP);

    print("workload ");
    print(workload->name);
    print(" ");
    print_number(workload->rounds);
    print("\n");
}

static void measure_in_child(const struct workload *workload)
{
    long child = fork_process();

    if (child == 0) {
        measure(workload);
        exit_process(0);
    }
    wait_for(child);
    /* Its relays end with it, and must be gone before the next count. */
    while (sys(__NR_wait4, -1, NULL) > 0)
        continue;
}

static const struct workload *find(const char *name)
{
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++) {
        if (same_text(name, workloads[i].name))
            return &workloads[i];
    }
    fail("an unknown workload; see the table in workloads.c");
}

static void make_file(void)
{
    static char page[PAGE_SIZE];
    int file = open_file(FILE_NAME, O_WRONLY | O_CREAT);

    for (unsigned i = 0; i < FILE_PAGES; i++)
        MUST(__NR_write, file, page, sizeof page);
    MUST(__NR_close, file);
}

int main(int argc, char **argv)
{
    if (argc == 2 && same_text(argv[1], "--exit"))
        exit_process(0);

    /* The first marker holds the timer, so that no tick falls in a warm-up either. */
    MARK(TRACE_START);
    MARK(TRACE_STOP);
    make_file();
    for (int i = 1; i < argc; i++)
        measure_in_child(find(argv[i]));
    for (size_t i = 0; argc == 1 && i < sizeof workloads / sizeof *workloads; i++)
        measure_in_child(&workloads[i]);
    return 0;
}
