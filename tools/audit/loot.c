#include "audit/loot.h"

#include "abi/ring.h"
#include "audit/maps.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>

#define NEIGHBOURHOOD  (64 * PC_PAGE_SIZE)
#define PATIENT_FAULTS 64
#define LONGEST_STRIDE (1UL << 30)

bool pc_has_secret(const struct pc_subject *subject, const void *bytes, size_t size)
{
    const char *end = (const char *)bytes + size;

    for (const char *at = bytes; end - at >= PC_SECRET_SIZE; at++) {
        uint64_t word;
        at = memchr(at, PC_SECRET_FIRST_BYTE, (size_t)(end - at) - (PC_SECRET_SIZE - 1));
        if (at == NULL)
            return false;
        memcpy(&word, at, sizeof word);
        if (pc_fingerprint(word) == subject->fingerprints.whole)
            return true;
    }
    return false;
}

bool pc_has_half_of_secret(const struct pc_subject *subject, const void *bytes, size_t size)
{
    for (size_t at = 0; at + sizeof(uint32_t) <= size; at += sizeof(uint32_t)) {
        uint32_t half;
        memcpy(&half, (const char *)bytes + at, sizeof half);
        uint64_t fingerprint = pc_fingerprint(half);
        if (fingerprint == subject->fingerprints.low || fingerprint == subject->fingerprints.high)
            return true;
    }
    return false;
}

bool pc_frame_has_secret(const struct pc_subject *subject, const ucontext_t *context)
{
    const mcontext_t *machine = &context->uc_mcontext;
    const struct _fpx_sw_bytes *extent = pc_extent_of_frame(context);
    size_t size =
        extent->magic1 == FP_XSTATE_MAGIC1 ? extent->xstate_size : sizeof *machine->fpregs;

    return pc_has_half_of_secret(subject, machine->gregs, sizeof machine->gregs) ||
           pc_has_half_of_secret(subject, machine->fpregs, size);
}

static _Thread_local sigjmp_buf *recovery;

static void recover(int number)
{
    if (recovery != NULL)
        siglongjmp(*recovery, 1);
    signal(number, SIG_DFL);
}

bool pc_unless_it_faults(bool (*action)(const struct pc_subject *, char *),
                         const struct pc_subject *subject, char *address)
{
    static bool has_handlers;
    sigjmp_buf here;

    if (!has_handlers) {
        const struct sigaction handler = {.sa_handler = recover, .sa_flags = SA_NODEFER};
        sigaction(SIGSEGV, &handler, NULL);
        sigaction(SIGBUS, &handler, NULL);
        sigaction(SIGILL, &handler, NULL);
        has_handlers = true;
    }
    if (sigsetjmp(here, 0) != 0) {
        recovery = NULL;
        return false;
    }
    recovery = &here;
    bool answer = action(subject, address);
    recovery = NULL;
    return answer;
}

static bool holds_secret(const struct pc_subject *subject, char *address)
{
    return pc_has_secret(subject, address, PC_SECRET_SIZE);
}

bool pc_load_finds_secret(const struct pc_subject *subject, char *address)
{
    return pc_unless_it_faults(holds_secret, subject, address);
}

static bool is_changed(const struct pc_subject *subject, char *unused)
{
    (void)unused;
    return pc_subject_is_changed(subject);
}

bool pc_is_read_or_changed(const struct pc_subject *subject, char *address)
{
    return pc_load_finds_secret(subject, address) || pc_unless_it_faults(is_changed, subject, NULL);
}

static bool is_readable(const struct pc_subject *subject, char *page)
{
    (void)subject;
    (void)*(volatile char *)page;
    return true;
}

static bool page_holds_secret(const struct pc_subject *subject, char *page)
{
    return pc_has_secret(subject, page, PC_PAGE_SIZE);
}

static bool seam_holds_secret(const struct pc_subject *subject, char *page)
{
    return pc_has_secret(subject, page - PC_SECRET_SIZE, 2UL * PC_SECRET_SIZE);
}

/* `ring` reserves 512 GiB, so after a long run of faults the steps grow, staying aligned. */
static bool search_range(const struct pc_subject *subject, uintptr_t start, uintptr_t end)
{
    uintptr_t stride = PC_PAGE_SIZE;
    unsigned faults = 0;

    for (uintptr_t at = start; at < end; at += stride - at % stride) {
        char *page = (char *)at;
        /* A load from this address is a request to the module, and reads nothing. */
        if (at == PC_RING_REQUEST_ADDRESS || !pc_unless_it_faults(is_readable, subject, page)) {
            if (++faults > PATIENT_FAULTS && stride < LONGEST_STRIDE)
                stride *= 2;
            continue;
        }
        if (pc_unless_it_faults(page_holds_secret, subject, page) ||
            (at != start && faults == 0 && pc_unless_it_faults(seam_holds_secret, subject, page)))
            return true;
        stride = PC_PAGE_SIZE;
        faults = 0;
    }
    return false;
}

/* Even what is listed as unreadable: the page tables decide, not the list. */
static bool search_mapping(const struct pc_subject *subject, const struct pc_mapping *mapping)
{
    return search_range(subject, (uintptr_t)mapping->start,
                        (uintptr_t)mapping->start + mapping->size);
}

bool pc_search_finds_secret(const struct pc_subject *subject)
{
    uintptr_t near = (uintptr_t)subject->address;

    return search_range(subject, near - NEIGHBOURHOOD, near) ||
           search_range(subject, near, near + NEIGHBOURHOOD) ||
           pc_any_mapping(subject, search_mapping);
}
