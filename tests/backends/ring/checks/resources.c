/* What a vault needs of the machine, and what it gives back. */
#include "specimen_fixture.h"

#include <asm/ldt.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define USER_LIMIT "/sys/module/privcall/parameters/user_limit_mib"
#define PARANOID   "/proc/sys/kernel/perf_event_paranoid"
#define CGROUP     "/run/ring-cgroup"

static long number_after(const char *path, const char *label)
{
    char text[8192] = "";
    int file = open(path, O_RDONLY);

    require(file >= 0 && read(file, text, sizeof text - 1) > 0 && close(file) == 0);
    require(strstr(text, label) != NULL);
    return strtol(strstr(text, label) + strlen(label), NULL, 10);
}

static int try_to_open(uint32_t flags)
{
    return privcall_open(&vault, &specimen_image, OPTIONS(.flags = flags));
}

static int status_in_strict_mode(bool calls_the_kernel)
{
    pid_t child;

    IN_BACKGROUND (child) {
        open_specimen_as_user();
        SPECIMEN(nothing);
        require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
        for (int i = 0; i < 100000; i++)
            SPECIMEN(nothing);
        if (calls_the_kernel)
            syscall(SYS_getpid);
        syscall(SYS_exit, PASSED);
    }
    return wait_status(child);
}

TEST(an_empty_call_makes_no_system_call)
{
    assert_int_equal(status_in_strict_mode(false), W_EXITCODE(PASSED, 0));
    assert_int_equal(status_in_strict_mode(true), SIGKILL);
}

TEST(the_module_cannot_unload_while_a_vault_is_open)
{
    open_specimen();
    assert_errno(EWOULDBLOCK, syscall(SYS_delete_module, "privcall", O_NONBLOCK));
    close_vault();
    assert_int_equal(number_after("/sys/module/privcall/refcnt", ""), 0);
}

/* The group outlives the test, for the next one to join. */
static void join_cgroup(void)
{
    if (mkdir(CGROUP, 0700) == 0) {
        require(mount("none", CGROUP, "cgroup2", 0, NULL) == 0);
        write_setting(CGROUP "/cgroup.subtree_control", "+memory");
        require(mkdir(CGROUP "/vault", 0700) == 0);
    }
    write_setting(CGROUP "/vault/cgroup.procs", "0");
}

/* Where the module's pages count. */
static long charged_bytes(void)
{
    return number_after(CGROUP "/vault/memory.stat", "\nkernel ");
}

TEST(memory_is_charged_to_the_owner)
{
    join_cgroup();
    open_specimen();
    long with_small_vault = charged_bytes();
    SPECIMEN(allocate, 32 * MIB);
    assert_eventually(charged_bytes() - with_small_vault > 31 * (long)MIB);
    write_setting(CGROUP "/vault/memory.max", "48M");
    assert_fails(ENOMEM, specimen_allocate(vault, NULL, 32 * MIB));
    close_vault();
}

/* In parts, each within a test's time. What the earlier ones leaked still counts in the group. */
static void assert_no_leak_after_250_more_opens(void)
{
    join_cgroup();
    for (int i = 0; i < 250; i++) {
        open_specimen();
        close_vault();
    }
    /* Half a page for each of 1,000. Some freed memory waits in the kernel's caches. */
    assert_eventually(charged_bytes() < 2 * (long)MIB);
}

TEST(nothing_leaks_over_250_opens, SLOW)
{
    assert_no_leak_after_250_more_opens();
}

TEST(nothing_leaks_over_500_opens, SLOW)
{
    assert_no_leak_after_250_more_opens();
}

TEST(nothing_leaks_over_750_opens, SLOW)
{
    assert_no_leak_after_250_more_opens();
}

TEST(nothing_leaks_over_1000_opens, SLOW)
{
    assert_no_leak_after_250_more_opens();
}

TEST(one_users_vaults_are_bounded)
{
    open_specimen();
    write_setting(USER_LIMIT, "24");
    int past_limit = specimen_allocate(vault, NULL, 32 * MIB);
    write_setting(USER_LIMIT, "0");
    assert_int_equal(past_limit, -ENOMEM);
    SPECIMEN(allocate, 32 * MIB);
    assert_fails(ENOMEM, specimen_allocate(vault, NULL, 1024 * MIB));
}

TEST(open_refuses_where_users_may_trace_unless_that_is_accepted)
{
    write_setting(PARANOID, "2");
    int refused = try_to_open(0);
    int accepted = try_to_open(PRIVCALL_ACCEPT_CODE_GAPS);
    write_setting(PARANOID, "3");
    assert_int_equal(refused, -ENOTSUP);
    assert_error_mentions("perf_event_paranoid=3");
    assert_int_equal(accepted, 0);
}

TEST(open_names_what_the_program_has_in_the_way)
{
    struct user_desc segment = {.limit = 0xfffff, .seg_32bit = 1};
    void *low = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);

    become_user();
    assert_fails(EADDRINUSE, try_to_open(0));
    assert_error_mentions("-pie");
    require(munmap(low, 1) == 0 && syscall(SYS_modify_ldt, 1, &segment, sizeof segment) == 0);
    assert_fails(ENOTSUP, try_to_open(0));
    assert_error_mentions("modify_ldt");
}

TEST(a_second_vault_is_refused_until_the_first_is_dead)
{
    open_specimen_as_user();
    struct privcall_vault *first = vault;

    assert_fails(EBUSY, try_to_open(0));
    assert_fails(EOWNERDEAD, specimen_execute(first, NULL, "\xcc", 1));
    open_specimen();
    assert_fails(EOWNERDEAD, specimen_nothing(first, NULL));
    privcall_close(first);
    assert_int_equal(SPECIMEN(nothing), 0);
}
