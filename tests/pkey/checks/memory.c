/* How much memory a vault can have, who can reach it, and what a copy of it costs. */
#include "keyed_fixture.h"

#include "backends/pkey/layout.h"
#include "support/proc.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/wait.h>

#define GIB        ((size_t)1 << 30)
#define CHECK_SIZE (64 * MIB) /* what Argon2 usually takes */
#define LANES      128

static void assert_sound_blocks(int64_t expected)
{
    int64_t count;

    assert_ok(keyed_count_sound_blocks(vault, &count));
    assert_int_equal(count, expected);
}

TEST(every_lane_can_hold_the_memory_of_a_password_check)
{
    int64_t lowest, highest;

    open_keyed();
    assert_ok(keyed_allocate(vault, &lowest, CHECK_SIZE));
    assert_ok(keyed_map(vault, &highest, CHECK_SIZE));
    for (int i = 1; i < LANES; i++) {
        assert_ok(keyed_allocate(vault, NULL, CHECK_SIZE));
        assert_ok(keyed_map(vault, NULL, CHECK_SIZE));
    }
    assert_sound_blocks(2L * LANES);
    /* The two kinds grow towards each other, and there is room for the largest usual checks. */
    require((size_t)(highest - lowest) > 2 * GIB * LANES);
    close_vault();
}

TEST(under_a_limit_on_addresses_a_vault_gets_what_is_left_and_gives_it_back)
{
    size_t limit = 4 * GIB + 8 * CHECK_SIZE;

    for (const struct mapping *each = mappings_of(getpid()); each->size != 0; each++)
        limit += each->size;
    require(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}) == 0);
    for (int round = 0; round < 2; round++) {
        int64_t count = 0;
        open_keyed();
        while (keyed_map(vault, NULL, CHECK_SIZE) == 0)
            count++;
        assert_in_range(count, 5, 8);
        assert_sound_blocks(count);
        close_vault();
    }
}

static void assert_cannot_be_remapped(char *page)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;

    assert_errno(EPERM, munmap(page, PC_PAGE));
    assert_errno(EPERM, pkey_mprotect(page, PC_PAGE, PROT_READ, 0));
    assert_errno(EPERM, madvise(page, PC_PAGE, MADV_KEEPONFORK));
    assert_errno(EPERM, (long)mmap(page, PC_PAGE, PROT_READ, flags | MAP_FIXED, -1, 0));
    assert_errno(EPERM, (long)mremap(page, PC_PAGE, 2UL * PC_PAGE, MREMAP_MAYMOVE));
    assert_errno(EPERM, (long)shmat(-1, page, 0));
    assert_errno(EPERM, syscall(SYS_set_tid_address, page));
}

TEST(the_far_end_of_the_arena_is_guarded_and_what_follows_it_is_not)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    int64_t block;
    int ends[2];

    open_keyed();
    assert_ok(keyed_map(vault, &block, PC_PAGE));
    char *page = pc_pointer_to((uintptr_t)block);
    char *end = page + PC_PAGE - PC_VAULT_SIZE - PC_AT_VAULT + PC_GUARDED_SIZE;
    assert_cannot_be_remapped(page);
    assert_cannot_be_remapped(end - PC_PAGE);
    require(pipe(ends) == 0);
    assert_errno(EFAULT, write(ends[1], page, 1));
    assert_sound_blocks(1);

    char *beyond = end + PC_PAGE;
    require(mmap(beyond, PC_PAGE, PROT_READ, flags | MAP_FIXED_NOREPLACE, -1, 0) == beyond);
    require(write(ends[1], beyond, 1) == 1 && munmap(beyond, PC_PAGE) == 0);

    char *elsewhere = mmap(page - GIB, PC_PAGE, PROT_READ, flags, -1, 0);
    require(elsewhere != MAP_FAILED && elsewhere != page - GIB);
}

/* The gate ends the process with SIGILL. The program's side would fault with SIGSEGV. */
TEST(a_signal_frame_in_the_far_heap_is_never_given_to_the_program)
{
    int64_t block;
    pid_t child;

    open_keyed();
    assert_ok(keyed_map(vault, &block, 64 * KIB));
    IN_BACKGROUND (child)
        assert_ok(keyed_call_kernel_on(vault, NULL, (uint64_t)block + 64 * KIB));
    assert_int_equal(WTERMSIG(wait_status(child)), SIGILL);
}

TEST(a_vaults_mappings_behave_as_on_linux_in_each_copy)
{
    int64_t is_right;

    open_keyed();
    for (unsigned seed = 0; seed < 8; seed += 2) {
        assert_ok(keyed_shuffle_pages(vault, &is_right, seed));
        assert_true(is_right);
        IN_CHILD () {
            assert_ok(keyed_shuffle_pages(vault, &is_right, seed + 1));
            assert_true(is_right);
        }
    }
}

static long count_faults(void)
{
    struct rusage own, children;

    require(getrusage(RUSAGE_SELF, &own) == 0 && getrusage(RUSAGE_CHILDREN, &children) == 0);
    return own.ru_minflt + children.ru_minflt;
}

static long faults_of_a_fork(int64_t block_count)
{
    long before = count_faults();

    IN_CHILD () {
        assert_sound_blocks(block_count);
        close_vault();
    }
    return count_faults() - before;
}

TEST(a_fork_touches_none_of_the_memory_that_a_burst_has_left_free)
{
    const long pages = 32 * MIB / PC_PAGE;

    open_keyed();
    long before = faults_of_a_fork(0);
    assert_ok(keyed_burst(vault, NULL, 32, MIB));
    assert_in_range(faults_of_a_fork(16), 1, before + pages / 16);

    /* What one copy has left out is part of the next, once it is in use. */
    for (int i = 0; i < 32; i++)
        assert_ok(keyed_allocate(vault, NULL, MIB / 2));
    IN_CHILD () {
        assert_ok(keyed_burst(vault, NULL, 4, MIB));
        faults_of_a_fork(50);
    }
    assert_sound_blocks(48);
}
