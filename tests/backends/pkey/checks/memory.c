/* How much memory a vault can have, who can reach it, and what a copy of it costs. */
#include "keyed_fixture.h"

#include "support/proc.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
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

/* Up to the first hole. */
static size_t mapped_size_from(const char *start)
{
    size_t size = 0;

    for (const struct mapping *each = mappings_of(getpid()); each->size != 0; each++)
        if ((char *)each->start == start + size)
            size += each->size;
    return size;
}

/* The kernel would put the program's own mappings in a hole, or let a stack grow into it. */
TEST(the_arena_never_has_a_hole)
{
    open_keyed();
    char *arena = find_arena();
    assert_int_equal(mapped_size_from(arena), PC_MAX_ARENA_SIZE);
    assert_ok(keyed_shuffle_pages(vault, NULL, 0));
    IN_CHILD () {
        assert_sound_blocks(1);
        assert_int_equal(mapped_size_from(arena), PC_MAX_ARENA_SIZE);
    }
    assert_int_equal(mapped_size_from(arena), PC_MAX_ARENA_SIZE);
    close_vault();
    assert_int_equal(mapped_size_from(arena), PC_MAX_ARENA_SIZE);
}

static atomic_bool has_finished;
static atomic_long look_count, hole_count;

/* msync does nothing to such a page, but fails if it is not mapped. */
static void *watch_for_holes(void *page)
{
    for (; !has_finished; look_count++)
        hole_count += msync(page, PC_PAGE_SIZE, MS_ASYNC) != 0;
    return NULL;
}

/* The guard prepares all new code there, and a vault's shared pages, and then moves them away. */
TEST(the_staging_area_is_not_a_hole_even_for_a_moment)
{
    open_keyed();
    pthread_t watcher = start_thread(watch_for_holes, find_arena() + PC_AT_STAGING);
    assert_eventually(look_count > 0);
    close_vault();
    open_keyed();
    for (int round = 0; round < 1000; round++) {
        void *code =
            mmap(NULL, PC_PAGE_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        require(code != MAP_FAILED && munmap(code, PC_PAGE_SIZE) == 0);
    }
    has_finished = true;
    join_thread(watcher);
    assert_int_equal(hole_count, 0);
}

static bool maps_during_open;
static char *mapped_during_open;

/* Open calls this once it has chosen the arena, and before the filter. It acts as another thread.
 */
__attribute__((visibility("default"))) int pkey_mprotect(void *addr, size_t len, int prot, int pkey)
{
    if (maps_during_open && pkey == PC_VAULT_KEY) {
        mapped_during_open = mmap((char *)addr + 100 * GIB, PC_PAGE_SIZE, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *mapped_during_open = 1;
    }
    return (int)syscall(SYS_pkey_mprotect, addr, len, prot, pkey);
}

TEST(what_the_program_maps_during_open_stays_its_own)
{
    maps_during_open = true;
    open_keyed();
    close_vault();
    require(mapped_during_open != NULL && *mapped_during_open == 1);
    require(munmap(mapped_during_open, PC_PAGE_SIZE) == 0);
}

static void assert_sizes_with_room(size_t room, size_t arena_size, size_t vault_size)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    const size_t block_size = vault_size / 4;
    size_t limit = room;

    for (const struct mapping *each = mappings_of(getpid()); each->size != 0; each++)
        limit += each->size;
    require(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}) == 0);
    open_keyed();
    char *arena = find_arena();
    assert_int_equal(mapped_size_from(arena), arena_size);
    require(mmap(NULL, room - arena_size - 64 * MIB, PROT_NONE, flags, -1, 0) != MAP_FAILED);

    /* The program has used up its limit, and the vault loses nothing by that. */
    int count = 0;
    while (keyed_reserve_addresses(vault, NULL, block_size) == 0)
        count++;
    assert_error_mentions("Cannot allocate memory");
    assert_int_equal(count, 3); /* its program has part of the fourth */
    assert_ok(keyed_use_reserved_page(vault, NULL, 0));
    IN_CHILD ()
        assert_sound_blocks(2);

    char *last = arena + arena_size - PC_PAGE_SIZE, *beyond = arena + arena_size;
    assert_errno(EPERM, munmap(last, PC_PAGE_SIZE));
    require(mmap(beyond, PC_PAGE_SIZE, PROT_READ, flags | MAP_FIXED_NOREPLACE, -1, 0) == beyond);
    require(munmap(beyond, PC_PAGE_SIZE) == 0);
    close_vault();
    assert_int_equal(mapped_size_from(arena), arena_size);
}

TEST(a_limit_on_addresses_of_a_little_over_8_gib_is_enough)
{
    assert_sizes_with_room(8 * GIB + 128 * MIB, 8 * GIB, GIB);
}

TEST(the_arena_takes_half_of_what_a_larger_limit_has_left)
{
    require(mmap(NULL, 100 * GIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    assert_sizes_with_room(25 * GIB, 12 * GIB, 5 * GIB);
}

TEST(a_limit_on_addresses_below_8_gib_is_refused_with_the_cause)
{
    require(setrlimit(RLIMIT_AS, &(struct rlimit){7 * GIB, 7 * GIB}) == 0);
    assert_fails(ENOMEM, privcall_open(&vault, &keyed_image, NULL));
    assert_error_mentions("ulimit -v");
}

static void install_filter(struct sock_filter *steps, unsigned short count)
{
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){count, steps}) == 0);
}

/* As an emulator does, this refuses any mapping of 100 GiB or more. */
TEST(the_arena_shrinks_until_the_machine_allows_it)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1]) + 4),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, 100 * GIB >> 32, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    install_filter(steps, COUNT(steps));
    open_keyed();
    assert_int_equal(mapped_size_from(find_arena()), 96 * GIB);
}

static void *wait_for_end(void *ends)
{
    require(read(*(int *)ends, &(char){0}, 1) == 1);
    return NULL;
}

TEST(a_sandbox_need_not_allow_mincore_or_get_robust_list)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mincore, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_get_robust_list, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    int ends[2];

    install_filter(steps, COUNT(steps));
    require(pipe(ends) == 0);
    pthread_t other = start_thread(wait_for_end, ends);
    open_keyed();
    assert_ok(keyed_map(vault, NULL, MIB));
    IN_CHILD ()
        assert_sound_blocks(1);
    close_vault();
    require(write(ends[1], "", 1) == 1);
    join_thread(other);
}

static void assert_cannot_be_remapped(char *page)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;

    assert_errno(EPERM, munmap(page, PC_PAGE_SIZE));
    assert_errno(EPERM, pkey_mprotect(page, PC_PAGE_SIZE, PROT_READ, 0));
    assert_errno(EPERM, madvise(page, PC_PAGE_SIZE, MADV_KEEPONFORK));
    assert_errno(EPERM, (long)mmap(page, PC_PAGE_SIZE, PROT_READ, flags | MAP_FIXED, -1, 0));
    assert_errno(EPERM, (long)mremap(page, PC_PAGE_SIZE, 2UL * PC_PAGE_SIZE, MREMAP_MAYMOVE));
    assert_errno(EPERM, syscall(SYS_set_tid_address, page));
}

TEST(the_far_end_of_the_arena_is_guarded_and_what_follows_it_is_not)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    int64_t block;
    int ends[2];

    open_keyed();
    assert_ok(keyed_map(vault, &block, PC_PAGE_SIZE));
    char *page = pc_pointer_to((uintptr_t)block);
    char *end = page + PC_PAGE_SIZE - PC_MAX_VAULT_SIZE - PC_AT_VAULT + PC_MAX_ARENA_SIZE;
    assert_cannot_be_remapped(page);
    assert_cannot_be_remapped(end - PC_PAGE_SIZE);
    require(pipe(ends) == 0);
    assert_errno(EFAULT, write(ends[1], page, 1));
    assert_sound_blocks(1);

    char *beyond = end + PC_PAGE_SIZE;
    require(mmap(beyond, PC_PAGE_SIZE, PROT_READ, flags | MAP_FIXED_NOREPLACE, -1, 0) == beyond);
    require(write(ends[1], beyond, 1) == 1 && munmap(beyond, PC_PAGE_SIZE) == 0);

    char *elsewhere = mmap(page - GIB, PC_PAGE_SIZE, PROT_READ, flags, -1, 0);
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

static long faults_of_a_fork(int64_t block_count, bool closes)
{
    long before = count_faults();

    IN_CHILD () {
        assert_sound_blocks(block_count);
        if (closes)
            close_vault();
    }
    return count_faults() - before;
}

TEST(a_fork_touches_none_of_the_memory_that_a_burst_has_left_free)
{
    const long pages = 32 * MIB / PC_PAGE_SIZE;
    /* In a sandbox, such as a container's, close reads every page. */
    const bool closes = prctl(PR_GET_SECCOMP) == 0;

    open_keyed();
    long before = faults_of_a_fork(0, closes);
    assert_ok(keyed_burst(vault, NULL, 32, MIB));
    assert_in_range(faults_of_a_fork(16, closes), 1, before + pages / 16);

    /* What one copy has left out is part of the next, once it is in use. */
    for (int i = 0; i < 32; i++)
        assert_ok(keyed_allocate(vault, NULL, MIB / 2));
    IN_CHILD () {
        assert_ok(keyed_burst(vault, NULL, 4, MIB));
        faults_of_a_fork(50, closes);
    }
    assert_sound_blocks(48);
}

TEST(a_fork_touches_no_addresses_that_are_only_reserved)
{
    const long pages = 64 * MIB / PC_PAGE_SIZE;

    open_keyed();
    long before = faults_of_a_fork(0, true);
    assert_ok(keyed_reserve_addresses(vault, NULL, 64 * MIB));
    assert_ok(keyed_use_reserved_page(vault, NULL, 100));
    assert_in_range(faults_of_a_fork(1, true), 1, before + pages / 16);
    IN_CHILD () {
        assert_ok(keyed_use_reserved_page(vault, NULL, 200));
        assert_in_range(faults_of_a_fork(2, true), 1, before + pages / 16);
    }
}

TEST(a_copy_has_what_the_vaults_earliest_fork_handler_allocates)
{
    open_keyed();
    assert_ok(keyed_burst(vault, NULL, 1, MIB));
    assert_ok(keyed_allocate_at_each_fork(vault, NULL, 32 * KIB));
    IN_CHILD ()
        assert_sound_blocks(1);
}

/* Where new mappings are locked, the one that would replace the old vault's passes the limit. */
TEST(no_vault_opens_over_pages_that_the_last_one_could_not_give_back)
{
    static const struct rlimit limit = {8 * MIB, 8 * MIB};

    open_keyed();
    close_vault();
    open_keyed();
    require(setrlimit(RLIMIT_MEMLOCK, &limit) == 0 && mlockall(MCL_FUTURE | MCL_ONFAULT) == 0);
    close_vault();
    assert_fails(ENOMEM, privcall_open(&vault, &keyed_image, NULL));
    assert_error_mentions("the guard cannot set up");
}
