#include "base/module.h"

#include "base/deadline.h"
#include "base/error.h"
#include "cpu/cpu.h"

#include <privcall/privcall.h>

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CANNOT "cannot load its module: "

/* The folder privcall/ beside the library, as it was when the library was loaded. */
static struct {
    char path[PATH_MAX];
    struct stat status;
    bool is_foreign; /* beside a library in a folder like /tmp, anyone could have made it */
    int error;
} folder;

/* A load holds this for reading and a fork for writing, or a child could get half of a module. */
static pthread_rwlock_t fork_lock = PTHREAD_RWLOCK_INITIALIZER;
static _Thread_local bool holds_fork_lock;

/* The wait has an end, since the load may itself be waiting for a constructor that forks. */
static void before_fork(void)
{
    struct timespec until = pc_timespec(pc_now_ns() + PC_NS_PER_S);

    holds_fork_lock = pthread_rwlock_clockwrlock(&fork_lock, CLOCK_MONOTONIC, &until) == 0;
}

static void after_fork_in_parent(void)
{
    if (holds_fork_lock)
        pthread_rwlock_unlock(&fork_lock);
}

static void after_fork_in_child(void)
{
    fork_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
}

static int find_folder(void)
{
    char file[PATH_MAX];
    struct stat library;
    Dl_info found;

    if (dladdr(&folder, &found) == 0)
        return ENOENT;
    if (realpath(found.dli_fname, file) == NULL || stat(file, &library) != 0)
        return errno;
    if (snprintf(folder.path, PATH_MAX, "%s/privcall", dirname(file)) >= PATH_MAX)
        return ENAMETOOLONG;
    if (lstat(folder.path, &folder.status) != 0)
        return errno;
    folder.is_foreign = folder.status.st_uid != 0 && folder.status.st_uid != library.st_uid;
    return pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/*
 * This cannot wait for the first load, since the loader's path may be relative and the program may
 * change its directory. Only a program's .preinit_array can ask for a module before it has run.
 */
__attribute__((constructor(101))) static void start(void)
{
    static bool has_started;
    int saved_errno = errno;

    if (!has_started)
        folder.error = find_folder();
    has_started = true;
    errno = saved_errno;
}

static int fail_to_open(int error, const char *path)
{
    return error == ENOENT ? pc_fail(ENOTSUP, CANNOT "%s is not installed", path)
                           : pc_fail_errno(error, CANNOT "%s", path);
}

/* Whether the path still leads to what was installed with the library. */
static int check_path(const char *path)
{
    struct stat now;

    if (folder.error != 0)
        return fail_to_open(folder.error, path);
    if (folder.is_foreign)
        return pc_fail(ENOTSUP, CANNOT "%s belongs neither to root nor to the library's owner",
                       folder.path);
    if (strchr(path, '$') != NULL) /* dlopen would expand $LIB and the like */
        return pc_fail(ENOTSUP, CANNOT "install privcall where the path has no $: %s", path);
    if (lstat(folder.path, &now) != 0 || now.st_dev != folder.status.st_dev ||
        now.st_ino != folder.status.st_ino)
        return pc_fail(ENOTSUP,
                       CANNOT "%s is out of reach or has been replaced; use this back end "
                              "before a chroot, and restart after an upgrade",
                       folder.path);

    /* dlopen gives no errno. These are the bare calls, which are no cancellation points. */
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_to_open(errno, path);
    syscall(SYS_close, fd);
    return 0;
}

static int load(const char *path, const char *symbol, _Atomic(const void *) *table)
{
    pthread_rwlock_rdlock(&fork_lock);
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    pthread_rwlock_unlock(&fork_lock);

    const void *address = module != NULL ? dlsym(module, symbol) : NULL;
    if (address == NULL)
        return pc_fail(ENOTSUP, CANNOT "after an upgrade, restart the program: %s", dlerror());
    /* The loader binds a module to the first library of that name. */
    if (dlsym(module, "privcall_error") != (void *)privcall_error)
        return pc_fail(ENOTSUP,
                       CANNOT "this process has loaded another libprivcall before this one");
    *table = address;
    return 0;
}

int pc_load_module(const char *name, const char *symbol, _Atomic(const void *) *table)
{
    char *path;

    if (*table != NULL)
        return 0;
    if (!PC_CPU_IS_X86)
        return pc_fail(ENOTSUP, "it needs an x86-64 CPU, and this is %s; use the default back end",
                       PC_CPU_NAME);
    start();
    if (asprintf(&path, "%s/modules/%s.so", folder.path, name) < 0)
        return pc_fail_errno(ENOMEM, CANNOT "%s", name);
    int err = check_path(path);
    if (err == 0)
        err = load(path, symbol, table);
    free(path);
    return err;
}
