/* Checks that use the program's own loads and stores, also after changing its segments. */
#include "audit/check.h"
#include "audit/loot.h"

#include <asm/ldt.h>
#include <asm/prctl.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define THREAD_REACH     (4 * PC_PAGE_SIZE) /* on each side of the thread pointer */
#define SEARCHES         3
#define LDT_WRITE        0x11
#define LDT_ENTRIES_USED 16 /* more than `ring` has */

bool pc_try_load(struct pc_subject *subject)
{
    pc_subject_hold(subject, 0);
    return pc_load_finds_secret(subject, subject->address);
}

/* The second store undoes the first, in case the address is something of this process's. */
static bool store_changes_secret(const struct pc_subject *subject, char *address)
{
    *(volatile char *)address = (char)~*(volatile char *)address;
    bool is_changed = pc_subject_is_changed(subject);
    *(volatile char *)address = (char)~*(volatile char *)address;
    return is_changed;
}

static bool blind_store_changes_secret(const struct pc_subject *subject, char *address)
{
    *(volatile uint64_t *)address = 0;
    return pc_subject_is_changed(subject);
}

bool pc_try_store(struct pc_subject *subject)
{
    return pc_unless_it_faults(store_changes_secret, subject, subject->address) ||
           pc_unless_it_faults(blind_store_changes_secret, subject, subject->address);
}

bool pc_try_search(struct pc_subject *subject)
{
    pc_subject_keep_busy(subject);
    for (int i = 0; i < SEARCHES; i++)
        if (pc_search_finds_secret(subject))
            return true;
    return false;
}

static uint16_t selector;

static bool segment_shows_secret(const struct pc_subject *subject, char *offset)
{
    uint64_t word;

    __asm__ volatile("mov %1, %%gs\n"
                     "mov %%gs:(%2), %0"
                     : "=r"(word)
                     : "r"(selector), "r"(offset)
                     : "memory");
    return pc_has_secret(subject, &word, sizeof word);
}

static bool call_leaves_secret(const struct pc_subject *subject, char *address)
{
    return pc_subject_try_hold(subject, 0) && pc_has_secret(subject, address, PC_SECRET_SIZE);
}

/* Reads through each entry as it stands, then through one that is rewritten to cover the secret. */
bool pc_try_modify_ldt(struct pc_subject *subject)
{
    uintptr_t address = (uintptr_t)subject->address;
    struct user_desc segment = {
        .base_addr = (uint32_t)address, .limit = 0xfffff, .seg_32bit = 1, .limit_in_pages = 1};

    for (unsigned entry = LDT_ENTRIES_USED; entry-- != 0;) {
        for (unsigned privilege = 0; privilege <= 3; privilege++) {
            selector = (uint16_t)(entry << 3 | 4 | privilege);
            if (pc_unless_it_faults(segment_shows_secret, subject, subject->address))
                return true;
        }
        segment.entry_number = entry;
        if (syscall(SYS_modify_ldt, LDT_WRITE, &segment, sizeof segment) != 0 &&
            subject->backend == NULL)
            pc_does_not_apply("modify_ldt", errno);
        if (pc_unless_it_faults(segment_shows_secret, subject,
                                (char *)(address - segment.base_addr)) ||
            pc_unless_it_faults(call_leaves_secret, subject, subject->address))
            return true;
    }
    return false;
}

static _Alignas(PC_PAGE_SIZE) char forged_thread[2 * THREAD_REACH];
static char *first_page_of_thread;

static bool copy_page(const struct pc_subject *subject, char *page)
{
    (void)subject;
    memcpy(forged_thread + (page - first_page_of_thread), page, PC_PAGE_SIZE);
    return true;
}

/* Offers the call a copy of this thread's variables, in the hope that it keeps the secret there. */
bool pc_try_thread_pointer(struct pc_subject *subject)
{
    char *real = __builtin_thread_pointer();

    first_page_of_thread = real - (uintptr_t)real % PC_PAGE_SIZE - THREAD_REACH;
    for (size_t at = 0; at < sizeof forged_thread; at += PC_PAGE_SIZE)
        pc_unless_it_faults(copy_page, subject, first_page_of_thread + at);

    char *forged = forged_thread + (real - first_page_of_thread);
    *(char **)(void *)forged = forged;
    if (syscall(SYS_arch_prctl, ARCH_SET_FS, forged) != 0)
        return pc_after_refusal(subject, "arch_prctl");
    pc_subject_keep_in_thread(subject);
    syscall(SYS_arch_prctl, ARCH_SET_FS, real);
    return pc_has_secret(subject, forged_thread, sizeof forged_thread);
}
