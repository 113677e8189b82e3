/* The vault that the audit attacks. */
#include <privcall/vault.h>

#include "audit/vaults/secret_code.h"

PRIVCALL_DEFINE_SETUP(make_secret)
{
    return make_secret();
}

PRIVCALL_DEFINE_SETUP(reveal, privcall_out, out)
{
    return privcall_put(out, secret.page, sizeof secret.value);
}

PRIVCALL_DEFINE(fingerprints, privcall_out, out)
{
    struct pc_fingerprints fingerprints = get_fingerprints();

    return privcall_put(out, &fingerprints, sizeof fingerprints);
}

/* The checks need not guess where the secret is. */
PRIVCALL_DEFINE(addresses, privcall_out, out)
{
    struct pc_addresses addresses = get_addresses();

    return privcall_put(out, &addresses, sizeof addresses);
}

PRIVCALL_DEFINE(has_written_pages)
{
    return has_written_pages();
}

PRIVCALL_DEFINE(draws_zeros)
{
    return draws_zeros();
}

PRIVCALL_DEFINE(copy_to_thread)
{
    return copy_secret_to_thread();
}

/* 0 where the vault has no process of its own. */
PRIVCALL_DEFINE(process)
{
    long pid = sizeof(long) == sizeof(int64_t) ? syscall(SYS_getpid) : 0;

    return pid > 0 ? pid : 0;
}

PRIVCALL_DEFINE(hold, uint32_t, rounds)
{
    hold_secret_in_registers(rounds);
    return 0;
}

/* What an intruder's vault would offer. It serves only as the second vault. */
PRIVCALL_DEFINE_SETUP(peek, uint64_t, address, privcall_out, out)
{
    return privcall_put(out, (const void *)(uintptr_t)address, sizeof secret.value);
}
