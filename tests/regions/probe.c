#include "probe.h"

#include "support/cpu.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

static bool feigns_swap;

struct specimen make(enum privcall_region_kind kind)
{
    struct specimen specimen;

    require(privcall_region_create(&specimen.region, PAGE, kind, NULL) == 0);
    specimen.data = privcall_region_alloc(specimen.region, PAGE);
    require(specimen.data != NULL);
    specimen.view = privcall_region_view(specimen.region, specimen.data);
    set_first_byte(&specimen, MARK);
    return specimen;
}

/* Returning, unlike siglongjmp, puts the thread's rights back. */
static void skip_access(int number, siginfo_t *info, void *context)
{
    (void)number;
    require(fail_access(&((ucontext_t *)context)->uc_mcontext) == (uintptr_t)info->si_addr);
}

static void catch_faults(void)
{
    const struct sigaction action = {.sa_sigaction = skip_access, .sa_flags = SA_SIGINFO};

    require(sigaction(SIGSEGV, &action, NULL) == 0);
}

bool can_load(const void *address)
{
    catch_faults();
    return try_load(address);
}

bool can_store(const void *address)
{
    catch_faults();
    return try_store(address);
}

bool is_open(const struct specimen *specimen)
{
    return can_store(specimen->data + 1);
}

void set_first_byte(const struct specimen *specimen, char value)
{
    require(privcall_region_enter(specimen->region) == 0);
    specimen->data[0] = value;
    require(privcall_region_leave(specimen->region) == 0);
}

void on_signal(int number, void (*handler)(int))
{
    require(sigaction(number, &(struct sigaction){.sa_handler = handler}, NULL) == 0);
}

void run_in_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;

    require(pthread_create(&thread, NULL, body, argument) == 0 && pthread_join(thread, NULL) == 0);
}

bool has_vm_flag(const void *address, const char *flag)
{
    FILE *file = fopen("/proc/self/smaps", "re");
    bool is_inside = false;
    char line[512];

    require(file != NULL);
    while (fgets(line, sizeof line, file) != NULL) {
        char *rest;
        uintptr_t start = strtoul(line, &rest, 16);
        if (*rest == '-')
            is_inside =
                start <= (uintptr_t)address && (uintptr_t)address < strtoul(rest + 1, NULL, 16);
        else if (is_inside && strncmp(line, "VmFlags:", strlen("VmFlags:")) == 0)
            break;
    }
    require(is_inside && fclose(file) == 0);
    return strstr(line + strlen("VmFlags:"), flag) != NULL;
}

/* The library finds this before libc's. */
int sysinfo(struct sysinfo *info)
{
    int result = (int)syscall(SYS_sysinfo, info);

    info->totalswap = feigns_swap;
    return result;
}

void limit_locking_and_feign_swap(size_t bytes)
{
    feigns_swap = true;
    require(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){bytes, bytes}) == 0);
    require(geteuid() != 0 || setuid(54321) == 0);
}

void refuse_system_call(int number, int code)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | code),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {COUNT(filter), filter};

    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}
