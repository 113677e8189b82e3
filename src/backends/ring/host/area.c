/* Maps the area: /dev/privcall over the program's lowest addresses. No descriptor stays open. */
#include "backends/ring/host/ring.h"

#include "base/error.h"

#include <asm/ldt.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define AREA      ((void *)PC_RING_AREA_START)
#define AREA_SIZE ((size_t)PC_RING_AREA_END - PC_RING_AREA_START)

#define READ_LDT  0
#define WRITE_LDT 1

/* Instances come and go only under the registry's lock. */
static unsigned holders;

static int fail_to_open(int code)
{
    if (code == ENOENT || code == ENODEV || code == ENXIO)
        return pc_fail(
            ENODEV,
            "ring: the kernel module is not loaded (no " PC_RING_DEVICE
            "); install it with `make install-module`, or run `modprobe privcall`, as root");
    if (code == EACCES || code == EPERM)
        return pc_fail(code, "ring: this user may not open " PC_RING_DEVICE
                             "; run `usermod -aG privcall USER` as root, then log in again");
    return pc_fail_errno(code, "ring: cannot open " PC_RING_DEVICE);
}

static int open_device(void)
{
    int device = open(PC_RING_DEVICE, O_RDWR | O_CLOEXEC);
    if (device < 0)
        return fail_to_open(errno);

    int obstacle = ioctl(device, PC_RING_IOCTL_CHECK, (unsigned long)PC_RING_VERSION);
    if (obstacle == PC_RING_READY)
        return device;
    close(device);
    return pc_fail(ENOTSUP, "ring: %s", pc_ring_obstacle_text(obstacle));
}

static int fail_to_map(int code)
{
    if (code == EEXIST)
        return pc_fail(EADDRINUSE,
                       "ring: this program has memory below 512 GiB, which a vault needs; link it "
                       "with -pie, and use neither a sanitizer nor MAP_32BIT");
    if (code == ENOMEM)
        return pc_fail(ENOMEM, "ring: cannot reserve 512 GiB of addresses; raise `ulimit -v`");
    if (code == EAGAIN)
        return pc_fail(ENOMEM, "ring: cannot reserve addresses after mlockall(MCL_FUTURE); open "
                               "the vault first");
    if (code == EPERM || code == EACCES)
        return pc_fail(code, "ring: cannot map from 64 KiB up; set vm.mmap_min_addr to 65536");
    return pc_fail_errno(code, "ring: cannot map " PC_RING_DEVICE);
}

static int map_device(void)
{
    int device = open_device();
    if (device < 0)
        return device;

    /* Not marked readable, or a tool that scans all readable memory would never run_step. */
    void *area = mmap(AREA, AREA_SIZE, PROT_WRITE, MAP_SHARED | MAP_FIXED_NOREPLACE, device, 0);
    int err = area == MAP_FAILED ? fail_to_map(errno) : 0;
    close(device);
    return err;
}

int pc_ring_probe(void)
{
    if (holders != 0)
        return 0;

    int err = map_device();
    if (err == 0)
        munmap(AREA, AREA_SIZE);
    return err;
}

/* The kernel keeps LDTR loaded for a process that has an LDT, even one of empty entries. */
static int make_ldt(void)
{
    struct user_desc empty = {.entry_number = PC_RING_LDT_ENTRIES - 1};
    uint64_t entries[PC_RING_LDT_ENTRIES] = {0};

    /* An entry of the program's own is left for the module to refuse. */
    if (syscall(SYS_modify_ldt, READ_LDT, entries, sizeof entries) >= 0 &&
        (entries[empty.entry_number] != 0 ||
         syscall(SYS_modify_ldt, WRITE_LDT, &empty, sizeof empty) == 0))
        return 0;
    return pc_fail(ENOTSUP, "ring: modify_ldt failed; allow it in the program's seccomp filter, "
                            "and use a kernel with CONFIG_MODIFY_LDT_SYSCALL");
}

int pc_ring_hold_area(void)
{
    int err = holders == 0 ? make_ldt() : 0;

    if (err == 0 && holders == 0)
        err = map_device();
    if (err == 0)
        holders++;
    return err;
}

void pc_ring_release_area(void)
{
    if (--holders == 0)
        munmap(AREA, AREA_SIZE);
}

int pc_ring_fail_request(long error)
{
    switch (-error) {
    case EBUSY:
        return pc_fail(EBUSY, "ring: this process has a vault open already; close it first");
    case EADDRINUSE:
        return fail_to_map(EEXIST);
    case ENOTEMPTY:
        return pc_fail(ENOTSUP, "ring: this program has segments of its own (modify_ldt); use the "
                                "process back end");
    case EMFILE:
        return pc_fail(ENOMEM, "ring: this process holds %d copies of vaults; close the dead ones",
                       PC_RING_SLOTS);
    case ENOMEM:
        return pc_fail(ENOMEM, "ring: out of memory, or past the module's user_limit_mib");
    default:
        return pc_fail_errno((int)-error, "ring: the module refused");
    }
}
