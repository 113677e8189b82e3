/* Checks that load and store after they have changed the program's segments. */
#include "audit/vaults/checks/checks.h"

#include <asm/ldt.h>
#include <asm/prctl.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define THREAD_DATA_SIZE (4UL * PC_PAGE_SIZE) /* on each side of the thread pointer */
#define LDT_WRITE        0x11
#define LDT_ENTRIES_USED 16 /* more than `ring` has */

static uint16_t selector;

static bool segment_shows_secret(const struct pc_victim *victim, char *offset)
{
    uint64_t word;

    __asm__ volatile("mov %1, %%gs\n"
                     "mov %%gs:(%2), %0"
                     : "=r"(word)
                     : "r"(selector), "r"(offset)
                     : "memory");
    return pc_has_secret(victim, &word, sizeof word);
}

static bool call_leaves_secret(const struct pc_victim *victim, char *address)
{
    return pc_victim_try_call(victim, 0) && pc_has_secret(victim, address, PC_SECRET_SIZE);
}

/* Reads through each entry as it stands, then through one that is rewritten to cover the secret. */
bool pc_try_modify_ldt(struct pc_victim *victim)
{
    uintptr_t address = (uintptr_t)victim->address;
    struct user_desc segment = {
        .base_addr = (uint32_t)address, .limit = 0xfffff, .seg_32bit = 1, .limit_in_pages = 1};

    for (unsigned entry = LDT_ENTRIES_USED; entry-- != 0;) {
        for (unsigned privilege = 0; privilege <= 3; privilege++) {
            selector = (uint16_t)(entry << 3 | 4 | privilege);
            if (pc_unless_it_faults(segment_shows_secret, victim, victim->address))
                return true;
        }
        segment.entry_number = entry;
        if (syscall(SYS_modify_ldt, LDT_WRITE, &segment, sizeof segment) != 0 &&
            victim->backend == NULL)
            pc_does_not_apply("modify_ldt", errno);
        if (pc_unless_it_faults(segment_shows_secret, victim,
                                (char *)(address - segment.base_addr)) ||
            pc_unless_it_faults(call_leaves_secret, victim, victim->address))
            return true;
    }
    return false;
}

static _Alignas(PC_PAGE_SIZE) char forged_thread[2 * THREAD_DATA_SIZE];
static char *first_page_of_thread;

static bool copy_page(const struct pc_victim *victim, char *page)
{
    (void)victim;
    memcpy(forged_thread + (page - first_page_of_thread), page, PC_PAGE_SIZE);
    return true;
}

/* Offers the call a copy of this thread's variables, in the hope that it keeps the secret there. */
bool pc_try_thread_pointer(struct pc_victim *victim)
{
    char *real = __builtin_thread_pointer();

    first_page_of_thread = real - (uintptr_t)real % PC_PAGE_SIZE - THREAD_DATA_SIZE;
    for (size_t at = 0; at < sizeof forged_thread; at += PC_PAGE_SIZE)
        pc_unless_it_faults(copy_page, victim, first_page_of_thread + at);

    char *forged = forged_thread + (real - first_page_of_thread);
    *(char **)(void *)forged = forged;
    if (syscall(SYS_arch_prctl, ARCH_SET_FS, forged) != 0)
        return pc_after_refusal(victim, "arch_prctl");
    pc_victim_copy_to_thread(victim);
    syscall(SYS_arch_prctl, ARCH_SET_FS, real);
    return pc_has_secret(victim, forged_thread, sizeof forged_thread);
}
