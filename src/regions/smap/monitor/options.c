/* System calls with many options. Only those whose pointers the monitor can find are allowed. */
#include "regions/smap/monitor/monitor.h"

#include <asm/prctl.h>
#include <linux/fs.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

/* TCGETS2, TCSETS2 and FS_IOC_FIEMAP, which need structs that libc's headers lack. */
#define TERMINAL_GET_2 0x802c542a
#define TERMINAL_SET_2 0x402c542b
#define FIRST_FIREWALL 64 /* iptables' options, at the level of IP */
#define FILE_EXTENTS   0xc020660b

/* The layout of both struct sock_fprog and struct ifconf. */
struct counted {
    uint64_t count, pointer;
};

static long call_with_counted(struct pc_smap_thread *thread, long number, uint64_t *arguments,
                              size_t place, bool writes)
{
    const uint64_t original = arguments[place];
    struct counted copy;

    if (pc_smap_read(thread, &copy, original, sizeof copy) != 0)
        return -EFAULT;
    copy.pointer = pc_smap_vet(thread, copy.pointer, writes);
    arguments[place] = (uint64_t)&copy;

    long result = pc_smap_syscall(number, arguments);
    arguments[place] = original;
    if (writes && result >= 0 && pc_smap_write(thread, original, &copy, sizeof(int)) != 0)
        return -EFAULT;
    return result;
}

static bool is_plain_ioctl(uint32_t request)
{
    static const uint32_t known[] = {
        TIOCGPTN,           TIOCSPTLCK,         TERMINAL_GET_2, TERMINAL_SET_2,
        TERMINAL_SET_2 + 1, TERMINAL_SET_2 + 2, FICLONE,        FICLONERANGE,
        FS_IOC_GETFLAGS,    FS_IOC_SETFLAGS,    FILE_EXTENTS,   BLKGETSIZE64,
        BLKSSZGET,          SIOCATMARK,         SIOCGIFINDEX,   SIOCGIFHWADDR,
    };

    for (size_t i = 0; i < PC_COUNT(known); i++)
        if (request == known[i])
            return true;
    return (request >= TCGETS && request <= FIOQSIZE) ||
           (request >= SIOCGIFNAME && request <= SIOCSIFMTU);
}

long pc_smap_ioctl(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    if (pc_smap_owns_file(thread->machine, arguments[0]))
        return -EBADF;
    if ((uint32_t)arguments[1] == SIOCGIFCONF)
        return call_with_counted(thread, number, arguments, 2, true);
    return is_plain_ioctl((uint32_t)arguments[1]) ? pc_smap_syscall(number, arguments) : -ENOTTY;
}

static bool is_plain_option(int level, int name)
{
    switch (level) {
    case IPPROTO_IP:
        return name < FIRST_FIREWALL;
    case IPPROTO_IPV6:
        return name < FIRST_FIREWALL || name > FIRST_FIREWALL + 1;
    case IPPROTO_TCP:
        return name != TCP_ZEROCOPY_RECEIVE;
    default:
        return level == SOL_SOCKET || level == IPPROTO_UDP || level == IPPROTO_ICMPV6 ||
               level == SOL_NETLINK || level == SOL_TLS || level == SOL_ALG;
    }
}

long pc_smap_socket_option(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    const int level = (int)arguments[1], name = (int)arguments[2];

    if (number == SYS_setsockopt && level == SOL_SOCKET &&
        (name == SO_ATTACH_FILTER || name == SO_ATTACH_REUSEPORT_CBPF))
        return (uint32_t)arguments[4] == sizeof(struct counted)
                   ? call_with_counted(thread, number, arguments, 3, false)
                   : -EINVAL;
    return is_plain_option(level, name) ? pc_smap_syscall(number, arguments) : -ENOPROTOOPT;
}

/* Strict mode would forbid the monitor's ioctl. */
long pc_smap_seccomp(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    if ((uint32_t)arguments[0] == SECCOMP_SET_MODE_STRICT)
        return -EINVAL;
    if ((uint32_t)arguments[0] == SECCOMP_SET_MODE_FILTER)
        return call_with_counted(thread, number, arguments, 2, false);
    return pc_smap_syscall(number, arguments);
}

long pc_smap_prctl(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    const struct kvm_regs *regs = &thread->regs;

    switch ((int)arguments[0]) {
    case PC_SMAP_OPTION:
        return pc_smap_serve(thread, (const uint64_t[]){regs->rsi, regs->rdx, regs->r10});
    case PR_SET_MM:
    case PR_SET_SYSCALL_USER_DISPATCH:
        return -EINVAL;
    case PR_SET_SECCOMP:
        return arguments[1] == SECCOMP_MODE_FILTER
                   ? call_with_counted(thread, number, arguments, 2, false)
                   : -EINVAL;
    default:
        return pc_smap_syscall(number, arguments);
    }
}

long pc_smap_arch_prctl(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    const int option = (int)arguments[0];
    struct kvm_sregs sregs;
    __u64 *base = option == ARCH_SET_FS || option == ARCH_GET_FS ? &sregs.fs.base : &sregs.gs.base;

    (void)number;
    pc_smap_get_sregs(thread, &sregs);
    if (option == ARCH_GET_FS || option == ARCH_GET_GS)
        return pc_smap_write(thread, arguments[1], base, sizeof *base);
    if (option != ARCH_SET_FS && option != ARCH_SET_GS)
        return -EINVAL;
    if (arguments[1] >= PC_SMAP_USER_END)
        return -EPERM;
    *base = arguments[1];
    return PC_SYSCALL(SYS_ioctl, thread->vcpu, KVM_SET_SREGS, &sregs);
}
