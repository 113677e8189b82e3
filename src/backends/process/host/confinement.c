/*
 * Until the trial has run, a filter may kill the program for any system call. So this file learns
 * all that it can from /proc, with few calls and without stdio or malloc.
 */
#include "backends/process/host/confinement.h"

#include "base/error.h"

#include <privcall/privcall.h>

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The build date that gVisor gives for the Linux that it poses as. */
#define GVISOR_DATE "Sun Jan 10 15:06:54 PST 2016"

struct pc_confinement pc_confinement;
static atomic_bool has_met_filter;

/* Gives the first line of a file, or "". */
static const char *read_line(const char *path, char *line, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd >= 0 ? read(fd, line, size - 1) : 0;

    if (fd >= 0)
        close(fd);
    line[length > 0 ? length : 0] = '\0';
    line[strcspn(line, "\n")] = '\0';
    return line;
}

static int refuse_gvisor(void)
{
    char version[256];

    read_line("/proc/version", version, sizeof version);
    if (strstr(version, GVISOR_DATE) == NULL && strstr(version, "-gvisor ") == NULL)
        return 0;
    return pc_fail(ENOTSUP, "process: this is gVisor, which cannot keep other processes out of a "
                            "vault; run the program on Linux itself, as with runc or in a virtual "
                            "machine");
}

/* The intermediate process would be that namespace's init, and end it by exiting. */
static int refuse_other_pid_namespace(void)
{
    char own[32] = "";
    char childrens[32] = "";

    if (readlinkat(AT_FDCWD, "/proc/thread-self/ns/pid", own, sizeof own - 1) < 0)
        return 0;
    if (readlinkat(AT_FDCWD, "/proc/thread-self/ns/pid_for_children", childrens,
                   sizeof childrens - 1) >= 0 &&
        strcmp(own, childrens) == 0)
        return 0;
    return pc_fail(ENOTSUP, "process: this thread starts its children in another pid namespace; "
                            "open the vault before that, or in the child");
}

static void note_status_line(char *line, struct pc_confinement *found, bool *has_filter)
{
    const uint64_t reading = 1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH;
    char *value = line + strcspn(line, ":");

    if (*value == '\0')
        return;
    *value++ = '\0';
    uint64_t first = strtoull(value, &value, strncmp(line, "Cap", 3) == 0 ? 16 : 10);
    uint64_t second = strtoull(value, NULL, 10);
    if (strcmp(line, "Uid") == 0) {
        found->is_root = first == 0;
        found->is_privileged |= first == 0 || first != second;
    } else if (strcmp(line, "Gid") == 0) {
        found->effective_group = (gid_t)second;
        found->is_privileged |= first != second;
    } else if (strcmp(line, "CapInh") == 0 || strcmp(line, "CapPrm") == 0) {
        found->is_privileged |= first != 0;
    } else if (strcmp(line, "CapEff") == 0) {
        found->reads_any_file = (first & reading) != 0;
    } else if (strcmp(line, "Seccomp") == 0) {
        *has_filter = first != 0;
    }
}

static int read_status(struct pc_confinement *found, bool *has_filter)
{
    char bytes[2048];
    char line[64]; /* those that matter are shorter */
    size_t length = 0;
    ssize_t count;
    int fd = open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC);

    if (fd < 0 && errno == ENOENT)
        return pc_fail(ENOENT, "process: /proc is missing; mount it, or open the vault before "
                               "chroot");
    if (fd < 0)
        return pc_fail_errno(errno, "process: cannot open /proc/thread-self/status");
    while ((count = read(fd, bytes, sizeof bytes)) > 0) {
        for (const char *byte = bytes; byte < bytes + count; byte++) {
            if (*byte == '\n') {
                line[length] = '\0';
                note_status_line(line, found, has_filter);
                length = 0;
            } else if (length < sizeof line - 1) {
                line[length++] = *byte;
            }
        }
    }
    int err = count < 0 ? pc_fail_errno(errno, "process: cannot read /proc/thread-self/status") : 0;
    close(fd);
    return err;
}

int pc_confinement_probe(void)
{
    bool has_filter = false;

    pc_confinement = (struct pc_confinement){0};
    int err = refuse_gvisor();
    if (err == 0)
        err = read_status(&pc_confinement, &has_filter);
    if (err == 0)
        err = refuse_other_pid_namespace();
    if (err == 0 && has_filter) {
        has_met_filter = true;
        err = pc_run_filter_trial(pc_confinement.is_privileged, &pc_confinement.forbidden);
    }
    return err;
}

bool pc_has_met_filter(void)
{
    return has_met_filter;
}

/*
 * SELinux denies with EACCES. Its labels are user:role:type and perhaps a level, where those of
 * AppArmor have a space or no colon. A confined program may be unable to see the mode.
 */
int pc_explain_denial(int err)
{
    char label[128];
    char mode[4];

    if (err != -EACCES)
        return err;
    const char *role =
        strchr(read_line("/proc/thread-self/attr/current", label, sizeof label), ':');
    const char *type = role != NULL ? strchr(role + 1, ':') : NULL;
    if (type == NULL || strchr(label, ' ') != NULL ||
        strcmp(read_line("/sys/fs/selinux/enforce", mode, sizeof mode), "0") == 0)
        return err;
    return pc_fail(EACCES,
                   "%s; SELinux confines this program as %.*s and is the likely cause; see what it "
                   "denied with `ausearch -m avc`, and allow that in a policy module (audit2allow)",
                   privcall_error(), (int)strcspn(type + 1, ":"), type + 1);
}
