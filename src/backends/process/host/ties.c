#include "backends/process/host/ties.h"

#include "backends/process/host/mailbox.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define LIFELINE_SIZE 4096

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
    syscall(SYS_munlock, page, 1);
    void *whole = mremap(page, 1, sizeof *helper->channel, MREMAP_MAYMOVE);
    if (whole == MAP_FAILED) {
        munmap(page, 1);
        return -1;
    }
    helper->channel = whole;
    helper->channel->version = PC_PROCESS_VERSION;
    return madvise(whole, sizeof *helper->channel, MADV_DONTDUMP);
}

static int hold_lifeline(struct pc_instance *helper, int fd)
{
    void *mapping = mmap(NULL, LIFELINE_SIZE, PROT_NONE, MAP_SHARED, fd, 0);

    if (mapping == MAP_FAILED)
        return -1;
    atomic_store(&helper->lifeline, mapping);
    return flock(fd, LOCK_EX | LOCK_NB);
}

static int make_each(struct pc_instance *helper, struct pc_ties *ties)
{
    int *fds = ties->helpers;
    int report[2];

    fds[PC_TIE_CHANNEL] = pc_memfd_create("privcall-channel", 0, sizeof *helper->channel);
    if (fds[PC_TIE_CHANNEL] < 0)
        return fds[PC_TIE_CHANNEL];
    fds[PC_TIE_LIFELINE] = pc_memfd_create("privcall-lifeline", 0, 0);
    if (fds[PC_TIE_LIFELINE] < 0)
        return fds[PC_TIE_LIFELINE];
    if (map_channel(helper, fds[PC_TIE_CHANNEL]) != 0 ||
        hold_lifeline(helper, fds[PC_TIE_LIFELINE]) != 0)
        return pc_fail_errno(errno, "process: cannot map the pages to share with the vault");
    int err = pc_ties_set_inherited(helper, false);
    if (err != 0)
        return err;

    if (pipe2(report, O_CLOEXEC) != 0)
        return pc_fail_errno(errno, "process: cannot create a pipe");
    ties->report = report[0];
    fds[PC_TIE_REPORT] = report[1];
    fds[PC_TIE_MAILBOX] =
        pc_mailbox_create(&helper->mailbox, helper->channel->token, sizeof(struct pc_letter));
    return fds[PC_TIE_MAILBOX] < 0 ? fds[PC_TIE_MAILBOX] : 0;
}

int pc_ties_create(uint32_t timeout_ms, struct pc_instance **helper, struct pc_ties *ties)
{
    struct pc_instance *made =
        mmap(NULL, sizeof *made, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (made == MAP_FAILED)
        return pc_fail_errno(errno, "process: cannot allocate a helper's record");
    made->timeout_ms = timeout_ms;
    pthread_mutex_init(&made->control, NULL);
    *ties = (struct pc_ties){.helpers = {-1, -1, -1, -1}, .report = -1};

    int err = make_each(made, ties);
    if (err != 0) {
        pc_ties_close(ties);
        pc_ties_destroy(made, true);
        return err;
    }
    *helper = made;
    return 0;
}

void pc_ties_close_helpers(struct pc_ties *ties)
{
    for (size_t tie = 0; tie < PC_TIE_COUNT; tie++) {
        if (ties->helpers[tie] >= 0)
            close(ties->helpers[tie]);
        ties->helpers[tie] = -1;
    }
}

void pc_ties_close(struct pc_ties *ties)
{
    pc_ties_close_helpers(ties);
    if (ties->report >= 0)
        close(ties->report);
    ties->report = -1;
}

int pc_ties_set_inherited(struct pc_instance *helper, bool is_inherited)
{
    int advice = is_inherited ? MADV_DOFORK : MADV_DONTFORK;

    if (madvise(helper->channel, sizeof *helper->channel, advice) != 0 ||
        madvise(atomic_load(&helper->lifeline), LIFELINE_SIZE, advice) != 0)
        return pc_fail_errno(errno, "process: cannot choose which process gets the shared pages");
    return 0;
}

void pc_ties_let_go(struct pc_instance *helper)
{
    void *mapping = atomic_exchange(&helper->lifeline, NULL);

    if (mapping != NULL)
        munmap(mapping, LIFELINE_SIZE);
}

void pc_ties_destroy(struct pc_instance *helper, bool is_mapped)
{
    if (is_mapped) {
        pc_ties_let_go(helper);
        if (helper->channel != NULL)
            munmap(helper->channel, sizeof *helper->channel);
    }
    munmap(helper, sizeof *helper);
}
