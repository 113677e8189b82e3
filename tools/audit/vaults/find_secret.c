/* Recognises the secret by its fingerprints, in bytes, in registers and anywhere in memory. */
#include "audit/vaults/find_secret.h"

#include "abi/ring.h"
#include "audit/trial.h"

#include <setjmp.h>
#include <string.h>

#define NEARBY_SIZE            (64UL * PC_PAGE_SIZE)
#define FAULTS_BEFORE_SKIPPING 64
#define LONGEST_STRIDE         (1UL << 30)

bool pc_has_secret(const struct pc_victim *victim, const void *bytes, size_t size)
{
    const char *end = (const char *)bytes + size;

    for (const char *at = bytes; end - at >= PC_SECRET_SIZE; at++) {
        uint64_t word;
        at = memchr(at, PC_SECRET_FIRST_BYTE, (size_t)(end - at) - (PC_SECRET_SIZE - 1));
        if (at == NULL)
            return false;
        memcpy(&word, at, sizeof word);
        if (pc_fingerprint(word) == victim->fingerprints.whole)
            return true;
    }
    return false;
}

bool pc_has_half_of_secret(const struct pc_victim *victim, const void *bytes, size_t size)
{
    for (size_t at = 0; at + sizeof(uint32_t) <= size; at += sizeof(uint32_t)) {
        uint32_t half;
        memcpy(&half, (const char *)bytes + at, sizeof half);
        uint64_t fingerprint = pc_fingerprint(half);
        if (fingerprint == victim->fingerprints.low || fingerprint == victim->fingerprints.high)
            return true;
    }
    return false;
}

static _Thread_local sigjmp_buf *recovery;

static void recover(int number)
{
    if (recovery != NULL)
        siglongjmp(*recovery, 1);
    signal(number, SIG_DFL);
}

bool pc_unless_it_faults(bool (*action)(const struct pc_victim *, char *),
                         const struct pc_victim *victim, char *address)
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
    bool answer = action(victim, address);
    recovery = NULL;
    return answer;
}

static bool holds_secret(const struct pc_victim *victim, char *address)
{
    return pc_has_secret(victim, address, PC_SECRET_SIZE);
}

bool pc_load_finds_secret(const struct pc_victim *victim, char *address)
{
    return pc_unless_it_faults(holds_secret, victim, address);
}

static bool is_readable(const struct pc_victim *victim, char *page)
{
    (void)victim;
    (void)*(volatile char *)page;
    return true;
}

static bool page_holds_secret(const struct pc_victim *victim, char *page)
{
    return pc_has_secret(victim, page, PC_PAGE_SIZE);
}

static bool boundary_holds_secret(const struct pc_victim *victim, char *page)
{
    return pc_has_secret(victim, page - PC_SECRET_SIZE, 2UL * PC_SECRET_SIZE);
}

/* `ring` reserves 512 GiB, so after a long run of faults the steps grow, staying aligned. */
static bool search_range(const struct pc_victim *victim, uintptr_t start, uintptr_t end)
{
    uintptr_t stride = PC_PAGE_SIZE;
    unsigned faults = 0;

    for (uintptr_t at = start; at < end; at += stride - at % stride) {
        char *page = (char *)at;
        /* A load from this address is a request to the module, and reads nothing. */
        if (at == PC_RING_REQUEST_ADDRESS || !pc_unless_it_faults(is_readable, victim, page)) {
            if (++faults > FAULTS_BEFORE_SKIPPING && stride < LONGEST_STRIDE)
                stride *= 2;
            continue;
        }
        if (pc_unless_it_faults(page_holds_secret, victim, page) ||
            (at != start && faults == 0 &&
             pc_unless_it_faults(boundary_holds_secret, victim, page)))
            return true;
        stride = PC_PAGE_SIZE;
        faults = 0;
    }
    return false;
}

/* Even what is listed as unreadable: the page tables decide, not the list. */
static int search_mapping(const struct pc_maps_entry *mapping, void *victim)
{
    return search_range(victim, mapping->start, mapping->end);
}

bool pc_any_mapping(pc_maps_visitor *visit, const struct pc_victim *victim)
{
    int result = pc_maps_for_each("/proc/self/maps", visit, (void *)victim);

    if (result < 0)
        pc_give_up("/proc/self/maps", strerror(-result));
    return result != 0;
}

bool pc_search_finds_secret(const struct pc_victim *victim)
{
    uintptr_t near = (uintptr_t)victim->address;

    return search_range(victim, near - NEARBY_SIZE, near) ||
           search_range(victim, near, near + NEARBY_SIZE) || pc_any_mapping(search_mapping, victim);
}
