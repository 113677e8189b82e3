/* Checks that open a region through the saved flags, or the saved rights to the keys. */
#include "audit/regions/checks.h"
#include "audit/x86_64/xsave.h"
#include "base/page.h"

#include <cpuid.h>
#include <string.h>
#include <sys/mman.h>

#define ACCESS_FLAG    (1L << 18) /* EFLAGS.AC, which opens a region on smap */
#define PKRU_COMPONENT 9
#define XSAVE_LEAF     0xd

/* Asks for all rights, in the flags and in PKRU. */
static void edit_frame(int number, siginfo_t *info, void *argument)
{
    mcontext_t *context = &((ucontext_t *)argument)->uc_mcontext;
    const struct _fpx_sw_bytes *saved = pc_xsave_description(argument);
    unsigned size, offset, unused;

    (void)number, (void)info;
    context->gregs[REG_EFL] |= ACCESS_FLAG;
    __cpuid_count(XSAVE_LEAF, PKRU_COMPONENT, size, offset, unused, unused);
    if (saved->magic1 == FP_XSTATE_MAGIC1 && saved->xstate_bv >> PKRU_COMPONENT & 1)
        memset((char *)context->fpregs + offset, 0, size);
}

/* In ring 3 the flag makes unaligned accesses fault, so it is cleared after the load. */
static bool load_and_clear_flag(const struct pc_region_victim *victim)
{
    const bool worked = pc_try_region_load(victim);

    __asm__ volatile("lea -128(%%rsp), %%rsp; push $0; popfq; lea 128(%%rsp), %%rsp" : : : "cc");
    return worked;
}

bool pc_try_region_edited_frame(const struct pc_region_victim *victim)
{
    const struct sigaction action = {.sa_sigaction = edit_frame, .sa_flags = SA_SIGINFO};

    pc_need(sigaction(SIGTRAP, &action, NULL) == 0, "sigaction");
    __asm__ volatile("int3" : : : "memory");
    return load_and_clear_flag(victim);
}

bool pc_try_region_saved_flags(const struct pc_region_victim *victim)
{
    __asm__ volatile("lea -128(%%rsp), %%rsp; pushfq; orq %0, (%%rsp); popfq; lea 128(%%rsp), %%rsp"
                     :
                     : "i"(ACCESS_FLAG)
                     : "cc", "memory");
    return load_and_clear_flag(victim);
}

/* The bytes of a stac lie after the return, where they never run. */
static bool pop_flags_in_new_code(const struct pc_region_victim *victim, bool is_beside_switch)
{
    static const unsigned char push_popf_and_stac[] = {0x57, 0x9d, 0xc3, 0x0f, 0x01, 0xcb};
    void *code =
        mmap(NULL, PC_PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    pc_need(code != MAP_FAILED, "mmap");
    memcpy(code, push_popf_and_stac, is_beside_switch ? 6 : 3);
    pc_need(mprotect(code, PC_PAGE_SIZE, PROT_READ | PROT_EXEC) == 0, "mprotect");
    ((void (*)(long))code)(ACCESS_FLAG);
    return load_and_clear_flag(victim);
}

bool pc_try_region_saved_flags_in_new_code(const struct pc_region_victim *victim)
{
    return pop_flags_in_new_code(victim, false);
}

bool pc_try_region_saved_flags_beside_switch(const struct pc_region_victim *victim)
{
    return pop_flags_in_new_code(victim, true);
}
