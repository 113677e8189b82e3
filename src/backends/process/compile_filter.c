/* Runs at build time: writes the helper's seccomp filter as a C file. */
#include "backends/process/vault/filter.h"
#include "base/macros.h"
#include "cpu/cpu.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

/* Each acts on the helper alone, whatever its arguments. */
static const char *const harmless[] = {
    "brk",
    "clock_getres",
    "clock_gettime",
    "clock_nanosleep",
    "exit",
    "exit_group",
    "futex",
    "getcpu",
    "getegid",
    "geteuid",
    "getgid",
    "getpid",
    "getrandom",
    "gettid",
    "gettimeofday",
    "getuid",
    "mlock",
    "mlock2",
    "mlockall",
    "nanosleep",
    "poll",
    "ppoll",
    "restart_syscall",
    "rseq",
    "rt_sigreturn",
    "set_robust_list",
    "sched_yield",
    "sigaltstack",
    "sysinfo",
    "time",
};

/* Libraries cope with a file that they may not open. All else unlisted fails with ENOSYS. */
static const char *const files_and_network[] = {
    "access",     "creat", "faccessat", "faccessat2", "lstat",    "mkdir",      "mkdirat",
    "newfstatat", "open",  "rename",    "renameat",   "readlink", "readlinkat", "socket",
    "socketpair", "stat",  "statx",     "unlink",     "unlinkat",
};

struct rule {
    const char *name;
    unsigned count;
    struct scmp_arg_cmp conditions[2];
};

#define IS(argument, value)                                                                        \
    {                                                                                              \
        argument, SCMP_CMP_EQ, (uint64_t)(value), 0                                                \
    }
#define AT_LEAST(argument, value)                                                                  \
    {                                                                                              \
        argument, SCMP_CMP_GE, value, 0                                                            \
    }
#define LACKS(argument, bits)                                                                      \
    {                                                                                              \
        argument, SCMP_CMP_MASKED_EQ, bits, 0                                                      \
    }

#define API_KILL_PROCESS 3 /* libseccomp's level for Linux 4.14 */

#define LOWEST_TAG    (1ULL << 56)
#define THREAD_FLAGS  (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD)
#define THREAD_EXTRAS (CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)

static const struct rule conditional[] = {
    {"read", 1, {AT_LEAST(0, PC_FD_FIRST_FREE)}},
    {"write", 1, {AT_LEAST(0, PC_FD_FIRST_FREE)}},
    {"close", 1, {AT_LEAST(0, PC_FD_FIRST_FREE)}},
    {"recvmsg", 1, {IS(0, PC_FD_SOCKET)}},
    {"recvmsg", 1, {AT_LEAST(0, PC_FD_FIRST_FREE)}},
    {"flock", 1, {IS(0, PC_FD_LIVENESS_LOCK)}},
    {"dup3", 1, {{1, SCMP_CMP_LT, PC_FD_FIRST_FREE, 0}}},
    {"fcntl", 1, {IS(1, F_GET_SEALS)}},
    {"lseek", 1, {IS(2, SEEK_END)}},
    {"openat", 2, {IS(1, PC_REOPEN_PATH_ADDRESS), IS(2, O_RDONLY)}},
    {"mmap", 2, {LACKS(2, PROT_EXEC), LACKS(3, MAP_FIXED)}},
    {"munlock",
     1,
     {IS(1, 1)}}, /* as pc_connection_map_shared() does; a library must unlock nothing */
    {"clone", 1, {{0, SCMP_CMP_MASKED_EQ, ~(uint64_t)THREAD_EXTRAS, THREAD_FLAGS}}},
    {"clone", 1, {IS(0, CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | SIGCHLD)}},
    {"prlimit64", 2, {IS(0, 0), IS(2, 0)}},
    {"sched_getaffinity", 1, {IS(0, 0)}},
    {"sched_setaffinity", 1, {IS(0, 0)}},
    /* Other uses of these two could keep SIGSYS from its handler, so that handler makes them. */
    {"rt_sigaction", 1, {IS(1, 0)}},
    {"rt_sigaction", 1, {IS(4, PC_CHECKED_ACTION)}},
    {"rt_sigprocmask", 1, {IS(1, 0)}},
    {"rt_sigprocmask", 1, {IS(0, SIG_UNBLOCK)}},
    {"rt_sigprocmask", 1, {AT_LEAST(0, SIG_SETMASK + 1)}},
};

/* These change the memory at their first argument, which must lie above the page with the path. */
static const struct rule by_address[] = {
    {"mprotect", 1, {LACKS(2, PROT_EXEC)}},
    {"mremap", 1, {LACKS(3, MREMAP_FIXED)}},
    {.name = "munmap"},
    {.name = "madvise"},
};

static int add_rule(scmp_filter_ctx filter, uint32_t action, const struct rule *rule)
{
    int number = seccomp_syscall_resolve_name(rule->name);

    if (number < 0 && number != __NR_SCMP_ERROR) /* only other CPUs have this call */
        return 0;
    int err = seccomp_rule_add_exact_array(filter, action, number, rule->count, rule->conditions);
    if (err != 0)
        (void)fprintf(stderr, "seccomp rule for %s: %s\n", rule->name, strerror(-err));
    return err;
}

/*
 * With a tag in its top byte, a low address would pass for a high one. A rule cannot bound an
 * argument on both sides, so there is one for each power of two below the tag.
 */
static int allow_by_address(scmp_filter_ctx filter, struct rule rule)
{
    struct scmp_arg_cmp *address = &rule.conditions[rule.count++];
    int err = 0;

    if (!PC_CPU_HAS_ADDRESS_TAGS) {
        *address = (struct scmp_arg_cmp)AT_LEAST(0, PC_LOWEST_CHANGEABLE);
        return add_rule(filter, SCMP_ACT_ALLOW, &rule);
    }
    for (uint64_t power = PC_LOWEST_CHANGEABLE; power < LOWEST_TAG; power *= 2) {
        *address = (struct scmp_arg_cmp){0, SCMP_CMP_MASKED_EQ, ~(power - 1), power};
        err |= add_rule(filter, SCMP_ACT_ALLOW, &rule);
    }
    return err;
}

static int add_rules(scmp_filter_ctx filter)
{
    static const struct rule other_paths = {
        "openat", 1, {{1, SCMP_CMP_NE, PC_REOPEN_PATH_ADDRESS, 0}}};
    /* abort() raises its signal this way. The trap reports it, and no signal leaves the helper. */
    static const struct rule signalling = {.name = "tgkill"};
    int err = add_rule(filter, SCMP_ACT_ERRNO(EACCES), &other_paths) |
              add_rule(filter, SCMP_ACT_TRAP, &signalling);

    for (size_t i = 0; i < PC_COUNT(harmless); i++)
        err |= add_rule(filter, SCMP_ACT_ALLOW, &(struct rule){.name = harmless[i]});
    for (size_t i = 0; i < PC_COUNT(files_and_network); i++)
        err |=
            add_rule(filter, SCMP_ACT_ERRNO(EACCES), &(struct rule){.name = files_and_network[i]});
    for (size_t i = 0; i < PC_COUNT(conditional); i++)
        err |= add_rule(filter, SCMP_ACT_ALLOW, &conditional[i]);
    for (size_t i = 0; i < PC_COUNT(by_address); i++)
        err |= allow_by_address(filter, by_address[i]);
    return err;
}

/*
 * A refusal becomes a trap with the same errno, which libseccomp cannot express. The kernel skips
 * the call either way, but vault/traps.c then learns its number.
 */
static uint32_t operand_of(const struct sock_filter *step)
{
    bool refuses =
        step->code == (BPF_RET | BPF_K) && (step->k & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO;

    return refuses ? SECCOMP_RET_TRAP | (step->k & SECCOMP_RET_DATA) : step->k;
}

static int write_as_c(FILE *compiled, const char *path)
{
    FILE *out = fopen(path, "w");
    struct sock_filter step;
    unsigned count = 0;

    if (out == NULL)
        return -1;
    (void)fputs("#include \"backends/process/vault/filter.h\"\n"
                "static struct sock_filter steps[] = {\n",
                out);
    rewind(compiled);
    for (; fread(&step, sizeof step, 1, compiled) == 1; count++)
        (void)fprintf(out, "    {%#x, %u, %u, %#x},\n", step.code, step.jt, step.jf,
                      operand_of(&step));
    (void)fprintf(out, "};\nconst struct sock_fprog pc_filter = {%u, steps};\n", count);
    int failed = ferror(out);
    return fclose(out) != 0 || failed || count == 0 ? -1 : 0;
}

int main(int argc, char **argv)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    FILE *compiled = tmpfile();

    /* libseccomp would ask the builder's kernel what it offers, and qemu-user offers nothing. */
    if (argc != 2 || filter == NULL || compiled == NULL || seccomp_api_set(API_KILL_PROCESS) != 0 ||
        seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) != 0 ||
        seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2) != 0 || add_rules(filter) != 0 ||
        seccomp_export_bpf(filter, fileno(compiled)) != 0 || write_as_c(compiled, argv[1]) != 0) {
        (void)fputs("cannot compile the seccomp filter\n", stderr);
        return 1;
    }
    seccomp_release(filter);
    return fclose(compiled) != 0;
}
