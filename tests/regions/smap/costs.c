/* What smap costs, in exits and instructions, which an emulator counts as well as a real CPU. */
#include "regions/smap/requests.h"
#include "ring0.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#define REPEATS 1000

static struct specimen shared;
static volatile long steps, switches;

/* On the second round, when its code and data are mapped. */
static long exits_of(void (*action)(void))
{
    long exits = 0;

    for (int round = 0; round < 2; round++) {
        long before = PC_SMAP_ASK(PC_SMAP_COUNT_EXITS);
        for (int i = 0; i < REPEATS; i++)
            action();
        exits = PC_SMAP_ASK(PC_SMAP_COUNT_EXITS) - before - 1;
    }
    return exits;
}

static void enter_and_leave(void)
{
    privcall_region_enter(shared.region);
    *(volatile char *)shared.data = 1;
    privcall_region_leave(shared.region);
}

static void read_view_and_clock(void)
{
    struct timespec now;

    require(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
    steps += shared.view[0] + time(NULL);
}

static void call_kernel(void)
{
    (void)getppid();
}

TEST(a_switch_takes_no_exit_and_a_system_call_one)
{
    shared = make(PRIVCALL_REGION_READABLE);
    assert_int_equal(exits_of(enter_and_leave), 0);
    assert_int_equal(exits_of(read_view_and_clock), 0);
    assert_int_equal(exits_of(call_kernel), REPEATS);
}

static long exits_of_new_code_that_calls(void *function)
{
    /* Calls its second argument as often as its first says. */
    void (*repeat)(int, void *) = NEW_CODE("\x53\x41\x54\x50\x89\xfb\x49\x89\xf4\x41\xff\xd4"
                                           "\xff\xcb\x75\xf9\x58\x41\x5c\x5b\xc3",
                                           PROT_READ | PROT_EXEC);

    repeat(1, function);
    const long before = PC_SMAP_ASK(PC_SMAP_COUNT_EXITS);
    repeat(REPEATS, function);
    return PC_SMAP_ASK(PC_SMAP_COUNT_EXITS) - before;
}

TEST(new_code_takes_exits_only_where_it_alternates_with_a_switch)
{
    shared = make(PRIVCALL_REGION_READABLE);
    assert_in_range(exits_of_new_code_that_calls(pthread_self), 1, 8);
    assert_in_range(exits_of_new_code_that_calls(enter_and_leave), 3 * REPEATS, 3 * REPEATS + 8);
}

/* KVM also counts the exits that it handles itself, such as those for the host's interrupts. */
static long exits_by_kvms_count(void (*action)(void), int repeats)
{
    long counts[2];

    action();
    for (size_t i = 0; i < COUNT(counts); i++) {
        int file = open("/sys/kernel/debug/kvm/exits", O_RDONLY);
        char text[32] = "";

        require(read(file, text, sizeof text - 1) > 0 && close(file) == 0);
        counts[i] = strtol(text, NULL, 10);
        for (int done = 0; i == 0 && done < repeats; done++)
            action();
    }
    return counts[1] - counts[0];
}

TEST(kvms_own_count_of_exits_agrees)
{
    shared = make(PRIVCALL_REGION_READABLE);
    assert_in_range(exits_by_kvms_count(enter_and_leave, 100 * REPEATS), 0, REPEATS);
    assert_in_range(exits_by_kvms_count(call_kernel, REPEATS), REPEATS, 2 * REPEATS - 1);
}

TEST(a_switch_of_a_second_region_takes_one_exit_until_the_first_is_destroyed)
{
    struct specimen first = make(PRIVCALL_REGION_SECRET);

    shared = make(PRIVCALL_REGION_SECRET);
    assert_int_equal(exits_of(enter_and_leave), 2 * REPEATS);
    privcall_region_destroy(first.region);
    shared = make(PRIVCALL_REGION_SECRET);
    assert_int_equal(exits_of(enter_and_leave), 0);
}

TEST(fresh_memory_takes_one_exit_for_each_2_mib)
{
    const size_t size = 8 << 20;

    make(PRIVCALL_REGION_SECRET);
    volatile char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    long before = PC_SMAP_ASK(PC_SMAP_COUNT_EXITS);
    for (size_t at = 0; at < size; at += PAGE)
        memory[at] = 1;
    assert_in_range(PC_SMAP_ASK(PC_SMAP_COUNT_EXITS) - before - 1, 4, 6);
}

/* Were they not joined in the monitor's list, each would take an exit, and the list could fill. */
TEST(pages_made_read_only_one_by_one_become_one_mapping)
{
    const size_t size = 32 * PAGE;

    make(PRIVCALL_REGION_SECRET);
    char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t at = 0; at < size; at += PAGE)
        require(mprotect(memory + at, PAGE, PROT_READ) == 0);
    long before = PC_SMAP_ASK(PC_SMAP_COUNT_EXITS);
    for (size_t at = 0; at < size; at += PAGE)
        (void)*(volatile char *)(memory + at);
    assert_in_range(PC_SMAP_ASK(PC_SMAP_COUNT_EXITS) - before - 1, 1, 3);
}

static void count_step(int number, siginfo_t *info, void *context)
{
    const uint8_t *next = (uint8_t *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];

    (void)number, (void)info;
    steps++;
    switches += next[0] == 0x0f && next[1] == 0x01 && (next[2] | 1) == 0xcb;
}

static long steps_of(void (*volatile action)(void))
{
    steps = switches = 0;
    __asm__ volatile(BELOW_RED_ZONE("pushfq; orl $0x100, (%%rsp); popfq") : : : "cc", "memory");
    action();
    __asm__ volatile(BELOW_RED_ZONE("pushfq; andl $~0x100, (%%rsp); popfq") : : : "cc", "memory");
    return steps;
}

static void store(void)
{
    *(volatile char *)shared.data = 1;
}

TEST(a_switch_is_one_stac_or_clac_and_a_few_instructions_to_choose_it)
{
    const struct sigaction action = {.sa_sigaction = count_step, .sa_flags = SA_SIGINFO};

    shared = make(PRIVCALL_REGION_SECRET);
    require(sigaction(SIGTRAP, &action, NULL) == 0);
    privcall_region_enter(shared.region);
    const long bare = steps_of(store);
    privcall_region_leave(shared.region);

    assert_in_range(steps_of(enter_and_leave) - bare, 2, 18);
    assert_int_equal(switches, 2);
}
