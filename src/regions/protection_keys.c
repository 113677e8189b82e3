/* Allocates protection keys, and keeps the vault's two from the program. */
#include "regions/protection_keys.h"

#include "base/error.h"

#include <privcall/detail/key_rights.h>

#include <cpuid.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/mman.h>

#define CLOSED     (PKEY_DISABLE_ACCESS | PKEY_DISABLE_WRITE)
#define VAULT_KEYS (3U << PC_FIRST_VAULT_KEY)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_vault_keys;

static void unlock_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

/* Not held across a fork, where it would need an order with the callers' locks. */
__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(NULL, NULL, unlock_in_child);
}

static int refused(int code)
{
    return pc_fail_errno(code, "the kernel refuses pkey_alloc; allow the pkey_* system calls in "
                               "the container's or the service's filter");
}

bool pc_pkeys_exist(void)
{
    unsigned eax, ebx, ecx, edx;

    return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ecx & bit_OSPKE) != 0;
}

int pc_pkeys_probe(void)
{
    unsigned eax, ebx, ecx, edx;

    if (!__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) || (ecx & bit_PKU) == 0)
        return pc_fail(ENOTSUP, "this CPU has no protection keys (pku in /proc/cpuinfo); use "
                                "another back end, or pass the feature to this virtual machine");
    if ((ecx & bit_OSPKE) == 0)
        return pc_fail(ENOTSUP, "this kernel leaves protection keys off; boot it without nopku, "
                                "and built with CONFIG_X86_INTEL_MEMORY_PROTECTION_KEYS");
    /* A kernel that takes the call at all rejects these flags, and so changes nothing. */
    if (pkey_alloc(~0U, 0) < 0 && errno != EINVAL) {
        (void)refused(errno);
        return -ENOTSUP;
    }
    return 0;
}

/*
 * Frees the keys and puts back the thread's rights to them, by allocating each once more: writing
 * PKRU would close keys 14 and 15, which may be the program's. The kernel hands out the lowest
 * free key, hence the order.
 */
static void give_back(uint32_t keys, uint32_t rights)
{
    for (int key = PC_KEY_COUNT - 1; key > 0; key--) {
        if ((keys & (1U << key)) == 0)
            continue;
        (void)pkey_free(key);
        int again = pkey_alloc(0, (rights >> (2 * key)) & CLOSED);
        if (again >= 0)
            (void)pkey_free(again);
    }
}

/* There is no asking for a key by number, so this takes all that are free. */
static int take_top_keys(void)
{
    uint32_t rights = privcall_detail_read_rights();
    uint32_t keys = 0;
    int key;

    while ((key = pkey_alloc(0, CLOSED)) >= 0)
        keys |= 1U << key;
    int cause = errno;
    has_vault_keys = (keys & VAULT_KEYS) == VAULT_KEYS;
    give_back(has_vault_keys ? keys & ~VAULT_KEYS : keys, rights);
    if (has_vault_keys)
        return 0;
    if (cause != ENOSPC)
        return refused(cause);
    return pc_fail(EBUSY, "the program holds protection key 14 or 15, and privcall needs both; "
                          "free them with pkey_free");
}

int pc_pkeys_take_vault_keys(void)
{
    pthread_mutex_lock(&lock);
    int err = has_vault_keys ? 0 : pc_pkeys_probe();
    if (err == 0 && !has_vault_keys)
        err = take_top_keys();
    pthread_mutex_unlock(&lock);
    return err;
}

int pc_pkeys_allocate(void)
{
    int err = pc_pkeys_take_vault_keys();
    if (err != 0)
        return err;

    int key = pkey_alloc(0, CLOSED);
    if (key >= PC_FIRST_VAULT_KEY)
        return pc_fail(EBUSY, "the program has freed protection key %d, which is privcall's", key);
    if (key >= 0)
        return key;
    if (errno != ENOSPC)
        return refused(errno);
    return pc_fail(ENOSPC, "all 13 protection keys are in use; keep more data in fewer regions");
}
