/*
 * Reaches as much of the kernel as it can, as root. A function pointer that was copied where the
 * plug-in could not see it crashes the kernel when it is called.
 */
#include "system.h"

#include <asm/signal.h>
#include <linux/fcntl.h>
#include <linux/time_types.h>
#include <linux/wait.h>

#define CALLS        451
#define FOLDER       4
#define REGULAR_FILE 8
#define COUNT(array) (sizeof(array) / sizeof *(array))

struct entry {
    uint64_t inode, next;
    uint16_t size;
    uint8_t type;
    char name[];
};

static long data[1024];

static long read_files(long parent, const char *name)
{
    long folder = sys(__NR_openat, parent, name, O_DIRECTORY), entries[128] = {0}, size, count = 0;

    while ((size = sys(__NR_getdents64, folder, entries, sizeof entries)) > 0)
        for (long at = 0; at < size;) {
            const struct entry *entry = (void *)((char *)entries + at);

            at += entry->size;
            if (entry->type == FOLDER && entry->name[0] != '.') {
                count += read_files(folder, entry->name);
            } else if (entry->type == REGULAR_FILE) {
                long file = sys(__NR_openat, folder, entry->name, O_NONBLOCK);

                count += sys(__NR_read, file, data, sizeof data) > 0;
                sys(__NR_close, file);
            }
        }
    sys(__NR_close, folder);
    return count;
}

static bool would_end_the_sweep(long call)
{
    return call == __NR_reboot || call == __NR_kill || call == __NR_clone || call == __NR_close ||
           call == __NR_arch_specific_syscall;
}

/* Tries the call on each kind of file, with a few plausible arguments. */
static void try_call(long call)
{
    int ends[2] = {0};

    sys(__NR_pipe2, ends, O_NONBLOCK);
    /* The sockets are local, TCP, UDP, raw IP and netlink. */
    const long firsts[] = {
        sys(__NR_socket, 1, 1 | O_NONBLOCK),
        sys(__NR_socket, 2, 1 | O_NONBLOCK),
        sys(__NR_socket, 2, 2 | O_NONBLOCK),
        sys(__NR_socket, 2, 3 | O_NONBLOCK, 1),
        sys(__NR_socket, 16, 3 | O_NONBLOCK),
        sys(__NR_openat, AT_FDCWD, "/tmp/file", O_CREAT | O_RDWR, 0600),
        sys(__NR_openat, AT_FDCWD, "/tmp", O_DIRECTORY),
        ends[0],
        ends[1],
        (long)data,
        0,
    };
    for (size_t i = 0; i < COUNT(firsts); i++) {
        memset(data, 0, 256);
        sys(call, firsts[i], data, 16);
        sys(call, firsts[i], 1, data, data, 4);
        sys(call, firsts[i], "name", 0, data);
    }
}

/* Gives whether the child ended by itself. One that still waits after a second is killed. */
static bool run_in_child(long call)
{
    long child = sys(__NR_clone, SIGCHLD);

    if (child == 0) {
        sys(__NR_close_range, 0, 2);
        try_call(call);
        exit_process(0);
    }
    for (int i = 0; i < 100; i++) {
        sys(__NR_nanosleep, &(struct __kernel_timespec){.tv_nsec = 1});
        if (sys(__NR_wait4, child, 0, WNOHANG) == child)
            return true;
    }
    sys(__NR_kill, child, SIGKILL);
    sys(__NR_wait4, child);
    return false;
}

int main(int argc, char **argv)
{
    long files, calls = 0;

    (void)argc, (void)argv;
    sys(__NR_mount, "none", "/proc", "proc");
    sys(__NR_mount, "none", "/sys", "sysfs");
    sys(__NR_mount, "none", "/sys/fs/selinux", "selinuxfs");
    files = read_files(AT_FDCWD, "/proc") + read_files(AT_FDCWD, "/sys");
    for (long call = 0; call < CALLS; call++)
        calls += !would_end_the_sweep(call) && run_in_child(call);
    print_number(files);
    print(" files, ");
    print_number(calls);
    print(" calls\n");
    return 0;
}
