/* A helper has no privilege, whatever its program has or gives up. */
#include "backends/process/helper.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define NOBODY 65534

static void assert_helper_runs_as(int id)
{
    static const char *const sets[] = {"CapInh", "CapPrm", "CapEff", "CapAmb"};
    char ids[64];

    require(snprintf(ids, sizeof ids, "%d\t%d\t%d\t%d", id, id, id, id) > 0);
    call_side_by_side();
    for (const pid_t *thread = threads_of(helper_pid()); *thread; thread++) {
        assert_string_equal(status_of(*thread, "Uid"), ids);
        assert_string_equal(status_of(*thread, "Gid"), ids);
        assert_string_equal(status_of(*thread, "Groups"), "");
        for (size_t i = 0; i < COUNT(sets); i++)
            assert_string_equal(status_of(*thread, sets[i]), "0000000000000000");
    }
}

TEST(roots_helper_is_nobody_with_no_group_or_capability)
{
    require(setgroups(2, (gid_t[]){0, 4}) == 0);
    open_probe();
    assert_helper_runs_as(NOBODY);
    IN_CHILD ()
        assert_helper_runs_as(NOBODY);
    require(geteuid() == 0 && getgroups(0, NULL) == 2);
}

TEST(roots_helper_is_nobody_while_root_poses_as_a_user)
{
    require(seteuid(USER_ID) == 0);
    open_probe();
    assert_helper_runs_as(NOBODY);
}

TEST(nobody_cannot_read_roots_helper)
{
    open_probe_with(OPTIONS(.flags = PRIVCALL_NO_FORK));
    pid_t helper = helper_pid();
    IN_CHILD () {
        require(setgid(NOBODY) == 0 && setuid(NOBODY) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
        require(open("/proc/self/mem", O_RDONLY) >= 0);
        assert_errno(EACCES, open(proc_path(helper, "mem"), O_RDONLY));
    }
}

TEST(the_helper_drops_ambient_capabilities)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    uint32_t bit = 1U << CAP_NET_BIND_SERVICE;
    struct __user_cap_data_struct sets[2] = {{bit, bit, bit}};

    require(prctl(PR_SET_KEEPCAPS, 1) == 0);
    become_user();
    require(syscall(SYS_capset, &header, sets) == 0);
    require(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_NET_BIND_SERVICE, 0, 0) == 0);
    open_probe();
    assert_helper_runs_as(USER_ID);
}

/* Runs the calling test once more, as if the program were set-uid and set-gid to `owner`. */
static void run_again_as_set_uid(const char *test, uid_t owner)
{
    pid_t child;

    IN_BACKGROUND (child) {
        require(setgroups(0, NULL) == 0 && setregid(USER_ID, owner) == 0);
        require(setreuid(USER_ID, owner) == 0);
        execl("/proc/self/exe", "process-root", test, (char *)NULL);
    }
    assert_int_equal(wait_status(child), 0);
}

TEST(a_set_uid_programs_helper_runs_as_the_real_user)
{
    if (!getauxval(AT_SECURE)) {
        run_again_as_set_uid(__func__, 0);
        run_again_as_set_uid(__func__, USER_ID + 1);
        return;
    }
    open_probe();
    assert_helper_runs_as(USER_ID);
    assert_fully_working();
}

TEST(a_set_uid_program_ignores_the_environment)
{
    static const char *const names[] = {"PRIVCALL_BACKEND", "PRIVCALL_TIMEOUT_MS",
                                        "PRIVCALL_ACCEPT"};
    bool is_set_uid = getauxval(AT_SECURE);

    for (size_t i = 0; i < COUNT(names); i++) {
        require(setenv(names[i], "nonsense", 1) == 0);
        assert_int_equal(privcall_open(&vault, &probe_image, NULL), is_set_uid ? 0 : -EINVAL);
        close_vault();
        require(unsetenv(names[i]) == 0);
    }
    if (!is_set_uid)
        run_again_as_set_uid(__func__, 0);
}

static void enter_empty_root(void)
{
    require(chroot(scratch_folder()) == 0 && chdir("/") == 0);
}

TEST(a_vault_survives_chroot_and_setuid)
{
    open_probe_with(OPTIONS(.flags = PRIVCALL_RESTART));
    assert_ok(privcall_lock(vault));
    enter_empty_root();
    become_user();
    closefrom(3);
    assert_fully_working();
    REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
    assert_fully_working();
    close_vault();
}

TEST(a_time_out_ends_the_helper_of_a_program_that_changed_its_user)
{
    open_probe_with(OPTIONS(.timeout_ms = 1000));
    pid_t helper = helper_pid();
    become_user();
    REFUSED(ETIMEDOUT, spin);
    assert_eventually(has_ended(helper));
}

TEST(the_helper_ends_with_a_program_that_changed_its_root_and_user)
{
    mark_offspring();
    IN_CHILD () {
        open_probe();
        enter_empty_root();
        become_user();
        assert_fully_working();
    }
    assert_eventually(count_offspring() == 0);
}

TEST(pid_1_sees_no_child_and_no_sigchld)
{
    require(unshare(CLONE_NEWPID) == 0);
    IN_CHILD () {
        assert_int_equal(getpid(), 1);
        assert_children_undisturbed();
        open_probe();
        assert_fully_working();
    }
}

TEST(a_vault_makes_no_temporary_file)
{
    static const char *const folders[] = {"/tmp", "/var/tmp", "/dev/shm", "/run"};
    int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    char events[1024];

    /* Empty folders that only this test can see. */
    require(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    for (size_t i = 0; i < COUNT(folders); i++) {
        require(mount("empty", folders[i], "tmpfs", 0, "mode=1777") == 0);
        require(inotify_add_watch(watch, folders[i], IN_CREATE | IN_MODIFY) >= 0);
    }
    require(chdir("/tmp") == 0 && unsetenv("TMPDIR") == 0);
    become_user();

    open_probe();
    assert_fully_working();
    close_vault();
    assert_errno(EAGAIN, read(watch, events, sizeof events));
    require(write(open("/tmp", O_TMPFILE | O_WRONLY, 0600), "control", 7) == 7);
    require(read(watch, events, sizeof events) > 0);
}
