/* Says why this CPU, kernel or process cannot use smap, before anything is set up. */
#include "base/error.h"
#include "regions/smap/entry.h"

#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define VMX_BIT   (1U << 5)
#define SVM_BIT   (1U << 2)
#define SMAP_BIT  (1U << 20)
#define KEY_COUNT 16

struct leaf {
    unsigned eax, ebx, ecx, edx;
};

static struct leaf cpu_leaf(unsigned number)
{
    struct leaf leaf = {0};

    __get_cpuid_count(number, 0, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
    return leaf;
}

static bool is_switched_off(const char *parameter)
{
    int file = open(parameter, O_RDONLY | O_CLOEXEC);
    char value = 'Y';

    if (file >= 0) {
        (void)!read(file, &value, 1);
        close(file);
    }
    return value == 'N' || value == '0';
}

/* Only a key that is allocated can be put on a page. */
static bool holds_a_key(void)
{
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool found = false;

    for (int key = 1; key < KEY_COUNT && !found; key++)
        found = pkey_mprotect(page, 1, PROT_NONE, key) == 0;
    munmap(page, 1);
    return found;
}

static bool has_own_segments(void)
{
    char first[8];

    return syscall(SYS_modify_ldt, 0, first, sizeof first) > 0;
}

int pc_smap_probe(void)
{
    if (!(cpu_leaf(1).ecx & VMX_BIT) && !(cpu_leaf(0x80000001).ecx & SVM_BIT))
        return pc_fail(ENOTSUP,
                       "this CPU shows no hardware virtualisation (vmx or svm); turn it on "
                       "in the firmware or the hypervisor, or choose another back end");
    if (!(cpu_leaf(7).ebx & SMAP_BIT))
        return pc_fail(ENOTSUP, "this CPU has no SMAP; choose another back end");
    /* With shadow paging, KVM would not see the monitor's changes to the page tables. */
    if (is_switched_off("/sys/module/kvm_intel/parameters/ept") ||
        is_switched_off("/sys/module/kvm_amd/parameters/npt"))
        return pc_fail(ENOTSUP, "KVM runs without nested paging; load it with ept=1 or npt=1");
    if (holds_a_key())
        return pc_fail(EBUSY, "this process uses protection keys, which have no effect in ring 0; "
                              "use pkey or smap, but not both");
    if (has_own_segments())
        return pc_fail(EBUSY,
                       "this process has segments of its own, as for a ring vault, which the "
                       "machine would lack; use ring or smap, but not both");
    return 0;
}
