/* Checks what the back end needs of the machine, and of a process that has no guard yet. */
#include "backends/pkey/host/host.h"

#include "base/rseq.h"
#include "codescan/decoder.h"
#include "regions/protection_keys.h"

#include <asm/hwcap2.h>
#include <asm/ldt.h>
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/personality.h>
#include <sys/utsname.h>
#include <unistd.h>

#define ARCH_SHSTK_STATUS 0x5005

size_t pc_read_number(const char *path, const char *label)
{
    FILE *file = fopen(path, "re");
    char *line = NULL;
    size_t room = 0, number = 0;

    if (file == NULL)
        return 0;
    while (getline(&line, &room, file) > 0)
        if (strncmp(line, label, strlen(label)) == 0)
            number = strtoull(line + strlen(label), NULL, 10);
    free(line);
    (void)fclose(file);
    return number;
}

/*
 * Open holds the registry's lock, and must not wait for the loader's: a thread that has that one
 * may be in a constructor that opens a vault. So Zydis is loaded with the module. If that fails,
 * the probe tries again, and reports the cause.
 */
__attribute__((constructor)) static void load_decoder(void)
{
    (void)pc_decoder_load();
}

int pc_pkey_probe(void)
{
    if (pc_arena_start != 0)
        return 0;

    int err = pc_pkeys_probe();
    if (err == 0 && (getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) == 0)
        err = pc_fail(ENOTSUP, "this kernel keeps FSGSBASE off; boot it without nofsgsbase");
    if (err == 0 && pc_read_number("/proc/sys/fs/suid_dumpable", "") == 1)
        err = pc_fail(ENOTSUP, "a change of user would let a program read its vault through "
                               "/proc; set fs.suid_dumpable to 0 or 2");
    if (err == 0)
        err = pc_decoder_load();
    return err == 0 ? 0 : pc_fail(-err, "pkey: %s", privcall_error());
}

bool pc_frames_ignore_keys(void)
{
    struct utsname kernel;

    return uname(&kernel) == 0 && strverscmp(kernel.release, "6.12") >= 0;
}

/* Linux offers no protection keys without XSAVE, so this instruction exists. */
uint32_t pc_read_xcr0(void)
{
    uint32_t low;

    __asm__("xgetbv" : "=a"(low) : "c"(0) : "edx");
    return low;
}

static bool ignores_keys(const char *target)
{
    size_t length = strlen(target);

    return (strncmp(target, "/proc/", 6) == 0 && strcmp(target + length - 4, "/mem") == 0) ||
           strcmp(target, "anon_inode:[io_uring]") == 0 ||
           strcmp(target, "anon_inode:[userfaultfd]") == 0 ||
           strcmp(target, "anon_inode:[perf_event]") == 0;
}

static int check_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int err = 0;

    if (folder == NULL)
        return pc_fail_errno(errno, "cannot read /proc/self/fd; mount /proc, or open the vault "
                                    "before chroot");
    for (struct dirent *entry; err == 0 && (entry = readdir(folder)) != NULL;) {
        char target[64] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
            ignores_keys(target))
            err = pc_fail(ENOTSUP,
                          "descriptor %s is %s, which gets round protection keys; close "
                          "it, or use the process back end",
                          entry->d_name, target);
    }
    closedir(folder);
    return err;
}

int pc_check_process(void)
{
    struct user_desc segment;
    uint64_t shadow_stack = 0;

    /* The checks after WRPKRU mean something else in a 16-bit segment. */
    if ((int)PC_SYSCALL(SYS_modify_ldt, 0, &segment, sizeof segment) > 0)
        return pc_fail(ENOTSUP, "this process has segments of its own, as after a vault on ring");
    int persona = personality(0xffffffff);
    if (persona == -1)
        return pc_fail_errno(errno, "cannot ask for the process's personality");
    if ((persona & READ_IMPLIES_EXEC) != 0)
        return pc_fail(ENOTSUP, "all readable memory of this process is executable; run it "
                                "without setarch -X");
    if (PC_SYSCALL(SYS_arch_prctl, ARCH_SHSTK_STATUS, &shadow_stack) == 0 && shadow_stack != 0)
        return pc_fail(ENOTSUP, "this process has a hardware shadow stack, which forbids the "
                                "gate's change of stacks");
    if (!pc_libc_has_rseq() && pc_has_foreign_rseq())
        return pc_fail(ENOTSUP, "a library other than libc uses restartable sequences, which get "
                                "round protection keys; use the process back end");
    return check_descriptors();
}
