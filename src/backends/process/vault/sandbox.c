#include "backends/process/vault/sandbox.h"

#include "abi/process.h"
#include "backends/process/vault/filter.h"
#include "vault/random_device.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct pc_call_set fatal_calls;

/* The first channel is not mapped yet, and the program is still trusted. */
static int read_fatal_calls(void)
{
    errno = EPROTO;
    if (lseek(PC_HELPER_FD_CHANNEL, offsetof(struct pc_channel, fatal_calls), SEEK_SET) < 0)
        return -1;
    return read(PC_HELPER_FD_CHANNEL, &fatal_calls, sizeof fatal_calls) > 0 ? 0 : -1;
}

bool pc_sandbox_may_call(int number)
{
    return !pc_call_set_has(&fatal_calls, number);
}

/* A call that would be fatal fails with EPERM instead. */
static int attempt(int number, unsigned long a, unsigned long b, unsigned long c)
{
    errno = EPERM;
    return pc_sandbox_may_call(number) ? (int)syscall(number, a, b, c) : -1;
}

/* Sets both limits to `wanted`, or to the hard limit if that is lower. */
static void set_limit(int resource, rlim_t wanted)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) != 0)
        return;
    wanted = wanted < limit.rlim_max ? wanted : limit.rlim_max;
    if (limit.rlim_cur != wanted || limit.rlim_max != wanted)
        (void)setrlimit(resource, &(struct rlimit){wanted, wanted});
}

static void set_limits(bool is_capable)
{
    static const struct rlimit none = {0, 0};
    static const struct rlimit unlimited = {RLIM_INFINITY, RLIM_INFINITY};

    /* Root may lock any amount, and its helper should not lose that along with root. */
    if (!is_capable || setrlimit(RLIMIT_MEMLOCK, &unlimited) != 0)
        set_limit(RLIMIT_MEMLOCK, RLIM_INFINITY);
    set_limit(RLIMIT_NOFILE, PC_RANDOM_STREAM_FD);
    /* SELinux may deny this. An undumpable process leaves no core, whatever its limit. */
    (void)setrlimit(RLIMIT_CORE, &none);
}

struct capabilities {
    struct __user_cap_header_struct header;
    struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3];
};

#define WHOLE_SET(own, set) ((uint64_t)(own).halves[1].set << 32 | (own).halves[0].set)

static int get_capabilities(struct capabilities *own)
{
    *own = (struct capabilities){.header.version = _LINUX_CAPABILITY_VERSION_3};
    return (int)syscall(SYS_capget, &own->header, own->halves);
}

static int set_capabilities(struct capabilities *wanted)
{
    return attempt(SYS_capset, (uintptr_t)&wanted->header, (uintptr_t)wanted->halves, 0);
}

/* Root's are not in effect while it poses as a user. */
static void raise_capabilities(struct capabilities own)
{
    if (WHOLE_SET(own, effective) == WHOLE_SET(own, permitted))
        return;
    for (size_t i = 0; i < _LINUX_CAPABILITY_U32S_3; i++)
        own.halves[i].effective = own.halves[i].permitted;
    (void)set_capabilities(&own);
}

/* A call that failed only for lack of resources is no reason to settle for a weaker sandbox. */
static bool was_forbidden(void)
{
    return errno != ENOMEM && errno != EAGAIN;
}

static int drop_capabilities(void)
{
    struct capabilities none = {.header.version = _LINUX_CAPABILITY_VERSION_3};
    struct capabilities own;

    if (get_capabilities(&own) != 0)
        return -1;
    if ((WHOLE_SET(own, permitted) | WHOLE_SET(own, inheritable)) == 0 ||
        set_capabilities(&none) == 0)
        return 0;
    /* Inheritable ones count only at an exec, which the helper's filter denies. */
    return WHOLE_SET(own, permitted) == 0 && was_forbidden() ? 0 : -1;
}

static int set_ids(int number, unsigned long id)
{
    return attempt(number, id, id, id);
}

/*
 * A set-uid program's helper becomes the real user, and root's becomes nobody. Root in a container
 * or under a filter may be unable to, and then keeps the number 0 without its capabilities.
 */
static int change_user(bool is_capable)
{
    unsigned long user = getauxval(AT_UID);
    unsigned long group = getauxval(AT_GID);

    if (group != getauxval(AT_EGID) && set_ids(SYS_setresgid, group) != 0)
        return -1;
    if (user == 0 && is_capable) {
        if ((attempt(SYS_setgroups, 0, 0, 0) != 0 && !was_forbidden()) ||
            (set_ids(SYS_setresgid, PC_NOBODY) != 0 && !was_forbidden()))
            return -1;
        if (set_ids(SYS_setresuid, PC_NOBODY) == 0)
            return 0;
        if (!was_forbidden())
            return -1;
    }
    return user != getauxval(AT_EUID) ? set_ids(SYS_setresuid, user) : 0;
}

int pc_sandbox_drop_privileges(void)
{
    struct capabilities own;

    /* exec has done this too, unless a capability let it read the unreadable program file. */
    (void)prctl(PR_SET_DUMPABLE, 0);
    (void)prctl(PR_SET_NAME, PC_HELPER_NAME);
    if (read_fatal_calls() != 0 || get_capabilities(&own) != 0)
        return errno;
    bool is_capable = WHOLE_SET(own, permitted) != 0;
    raise_capabilities(own);
    set_limits(is_capable);
    /* A change of user resets the flag. */
    if (change_user(is_capable) != 0 || drop_capabilities() != 0 ||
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
    /* Through prctl, since systemd's @system-service has not always had the call `seccomp`. */
    if (mprotect(page, sizeof PC_REOPEN_PATH, PROT_READ) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &pc_filter) != 0)
        return errno;
    return 0;
}
