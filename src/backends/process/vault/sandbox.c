#include "backends/process/vault/sandbox.h"

#include "abi/process.h"
#include "backends/process/vault/filter.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534

static void raise_to_hard_limit(int resource)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur != limit.rlim_max) {
        limit.rlim_cur = limit.rlim_max;
        (void)setrlimit(resource, &limit);
    }
}

static int set_limits(void)
{
    static const struct rlimit none = {0, 0};
    static const struct rlimit unlimited = {RLIM_INFINITY, RLIM_INFINITY};

    /* Root may lock any amount, and its helper should not lose that along with root. */
    if (setrlimit(RLIMIT_MEMLOCK, &unlimited) != 0)
        raise_to_hard_limit(RLIMIT_MEMLOCK);
    raise_to_hard_limit(RLIMIT_NOFILE);
    return setrlimit(RLIMIT_CORE, &none);
}

/* With `keep`, makes every permitted capability effective; without, gives them all up. */
static int set_capabilities(bool keep)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    if (keep && syscall(SYS_capget, &header, sets) != 0)
        return -1;
    for (size_t i = 0; i < _LINUX_CAPABILITY_U32S_3; i++)
        sets[i].effective = sets[i].permitted;
    return (int)syscall(SYS_capset, &header, sets);
}

/* A call that failed only for lack of resources is no reason to settle for a weaker sandbox. */
static bool was_forbidden(void)
{
    return errno != ENOMEM && errno != EAGAIN;
}

/*
 * A set-uid program's helper becomes the real user, and root's becomes nobody. Root in a container
 * may have no other user to become, and then keeps the number 0 without its capabilities.
 */
static int change_user(void)
{
    uid_t user = getuid();
    gid_t group = getgid();

    if (user == 0) {
        if (setgroups(0, NULL) != 0 && !was_forbidden())
            return -1;
        if (setresgid(NOBODY, NOBODY, NOBODY) == 0)
            group = NOBODY;
        else if (!was_forbidden())
            return -1;
    }
    if (setresgid(group, group, group) != 0)
        return -1;
    if (user == 0 && setresuid(NOBODY, NOBODY, NOBODY) == 0)
        return 0;
    return user != 0 || was_forbidden() ? setresuid(user, user, user) : -1;
}

int pc_sandbox_drop_privileges(void)
{
    /* exec has done this too, unless a capability let it read the unreadable program file. */
    (void)prctl(PR_SET_DUMPABLE, 0);
    (void)prctl(PR_SET_NAME, PC_HELPER_NAME);
    (void)set_capabilities(true);
    /* A change of user resets the flag. */
    if (set_limits() != 0 || change_user() != 0 || set_capabilities(false) != 0 ||
        prctl(PR_SET_DUMPABLE, 0) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return errno;
    return 0;
}

int pc_sandbox_install_filter(void)
{
    void *wanted = (void *)PC_REOPEN_PATH_ADDRESS;
    void *page = mmap(wanted, sizeof PC_REOPEN_PATH, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

    if (page == MAP_FAILED)
        return errno;
    memcpy(page, PC_REOPEN_PATH, sizeof PC_REOPEN_PATH);
    if (mprotect(page, sizeof PC_REOPEN_PATH, PROT_READ) != 0 ||
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &pc_filter) != 0)
        return errno;
    return 0;
}
