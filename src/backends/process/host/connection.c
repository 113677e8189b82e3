#include "backends/process/host/connection.h"

#include "backends/process/host/fd_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define LIVENESS_LOCK_SIZE 4096

static size_t channel_size(const struct pc_instance *helper)
{
    return pc_channel_size(helper->window_extra);
}

int pc_memfd_create(const char *name, unsigned flags, size_t size)
{
    struct rlimit limit;

    /* Passing this limit would raise SIGXFSZ, which ends the program. */
    if (size != 0 && getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
        return pc_fail(EFBIG, "process: the file-size limit (ulimit -f) must be %zu KiB or more",
                       size / 1024 + 1);
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING | flags);
    if (fd < 0 && errno == EINVAL && flags != 0) /* before Linux 6.3 */
        fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && (size == 0 || ftruncate(fd, (off_t)size) == 0))
        return fd;

    int err = errno == EACCES && flags != 0
                  ? pc_fail(EACCES, "process: this machine does not run programs from memory; set "
                                    "the sysctl vm.memfd_noexec to 0 or 1")
                  : pc_fail_errno(errno, "process: cannot create a file in memory");
    if (fd >= 0)
        close(fd);
    return err;
}

static int map_channel(struct pc_instance *helper, int fd)
{
    if (fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return -1;
    /* In two steps, or a program's mlockall would fill and lock the windows of every lane. */
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return -1;
    /* This advice fails only for a locked page. */
    if (madvise(page, 1, MADV_DONTNEED) != 0 &&
        !pc_call_set_has(&helper->forbidden.fatal, SYS_munlock))
        syscall(SYS_munlock, page, 1);
    void *whole = mremap(page, 1, channel_size(helper), MREMAP_MAYMOVE);
    if (whole == MAP_FAILED) {
        munmap(page, 1);
        return -1;
    }
    helper->channel = whole;
    helper->channel->version = PC_PROCESS_VERSION;
    return madvise(whole, channel_size(helper), MADV_DONTDUMP);
}

static int hold_liveness_lock(struct pc_instance *helper, int fd)
{
    void *mapping = mmap(NULL, LIVENESS_LOCK_SIZE, PROT_NONE, MAP_SHARED, fd, 0);

    if (mapping == MAP_FAILED)
        return -1;
    atomic_store(&helper->liveness_lock, mapping);
    return flock(fd, LOCK_EX | LOCK_NB);
}

/* The trial lets these two pass. Without munlock, a locked channel may exceed the limit. */
static int fail_to_map(const struct pc_instance *helper)
{
    const int cause[] = {errno == EAGAIN ? SYS_munlock : SYS_mremap, -1};

    int err = errno != ENOMEM ? pc_require_calls(&helper->forbidden, cause, "") : 0;
    return err != 0 ? err
                    : pc_fail_errno(errno, "process: cannot map the pages to share with the vault");
}

static int make_each(struct pc_instance *helper, struct pc_helper_fds *helper_fds)
{
    int *fds = helper_fds->theirs;
    int report[2];

    fds[PC_HELPER_FD_CHANNEL] = pc_memfd_create("privcall-channel", 0, channel_size(helper));
    if (fds[PC_HELPER_FD_CHANNEL] < 0)
        return fds[PC_HELPER_FD_CHANNEL];
    fds[PC_HELPER_FD_LIVENESS_LOCK] = pc_memfd_create("privcall-liveness-lock", 0, 0);
    if (fds[PC_HELPER_FD_LIVENESS_LOCK] < 0)
        return fds[PC_HELPER_FD_LIVENESS_LOCK];
    if (map_channel(helper, fds[PC_HELPER_FD_CHANNEL]) != 0 ||
        hold_liveness_lock(helper, fds[PC_HELPER_FD_LIVENESS_LOCK]) != 0)
        return fail_to_map(helper);
    int err = pc_connection_set_inherited(helper, false);
    if (err != 0)
        return err;

    if (pipe2(report, O_CLOEXEC) != 0)
        return pc_fail_errno(errno, "process: cannot create a pipe");
    helper_fds->report = report[0];
    fds[PC_HELPER_FD_REPORT] = report[1];
    fds[PC_HELPER_FD_SOCKET] = pc_fd_socket_create(&helper->fd_socket, helper->channel->token,
                                                   sizeof(struct pc_fd_message));
    return fds[PC_HELPER_FD_SOCKET] < 0 ? fds[PC_HELPER_FD_SOCKET] : 0;
}

int pc_connection_create(uint32_t timeout_ms, uint32_t window_extra,
                         const struct pc_forbidden_calls *forbidden, struct pc_instance **helper,
                         struct pc_helper_fds *helper_fds)
{
    struct pc_instance *made =
        mmap(NULL, sizeof *made, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (made == MAP_FAILED)
        return pc_fail_errno(errno, "process: cannot allocate a helper's record");
    made->timeout_ms = timeout_ms;
    made->window_extra = window_extra;
    made->forbidden = *forbidden;
    pthread_mutex_init(&made->control, NULL);
    *helper_fds = (struct pc_helper_fds){.theirs = {-1, -1, -1, -1}, .report = -1};

    int err = make_each(made, helper_fds);
    if (err != 0) {
        pc_helper_fds_close(helper_fds);
        pc_connection_destroy(made, true);
        return err;
    }
    *helper = made;
    return 0;
}

void pc_helper_fds_close_theirs(struct pc_helper_fds *helper_fds)
{
    for (size_t i = 0; i < PC_HELPER_FD_COUNT; i++) {
        if (helper_fds->theirs[i] >= 0)
            close(helper_fds->theirs[i]);
        helper_fds->theirs[i] = -1;
    }
}

void pc_helper_fds_close(struct pc_helper_fds *helper_fds)
{
    pc_helper_fds_close_theirs(helper_fds);
    if (helper_fds->report >= 0)
        close(helper_fds->report);
    helper_fds->report = -1;
}

int pc_connection_set_inherited(struct pc_instance *helper, bool is_inherited)
{
    int advice = is_inherited ? MADV_DOFORK : MADV_DONTFORK;

    if (madvise(helper->channel, channel_size(helper), advice) != 0 ||
        madvise(atomic_load(&helper->liveness_lock), LIVENESS_LOCK_SIZE, advice) != 0)
        return pc_fail_errno(errno, "process: cannot choose which process gets the shared pages");
    return 0;
}

void pc_connection_release_liveness_lock(struct pc_instance *helper)
{
    void *mapping = atomic_exchange(&helper->liveness_lock, NULL);

    if (mapping != NULL)
        munmap(mapping, LIVENESS_LOCK_SIZE);
}

void pc_connection_destroy(struct pc_instance *helper, bool is_mapped)
{
    if (is_mapped) {
        pc_connection_release_liveness_lock(helper);
        if (helper->channel != NULL)
            munmap(helper->channel, channel_size(helper));
    }
    munmap(helper, sizeof *helper);
}
