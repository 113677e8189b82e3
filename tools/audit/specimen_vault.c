/* The audit's own vault. */
#include <privcall/vault.h>

#include "audit/secret_code.h"

PRIVCALL_DEFINE_SETUP(plant)
{
    return pc_specimen_plant();
}

PRIVCALL_DEFINE_SETUP(reveal, privcall_out, out)
{
    return privcall_put(out, specimen.page, sizeof specimen.secret);
}

PRIVCALL_DEFINE(fingerprints, privcall_out, out)
{
    struct pc_fingerprints fingerprints = pc_specimen_fingerprints();

    return privcall_put(out, &fingerprints, sizeof fingerprints);
}

/* The checks need not guess where the secret is. */
PRIVCALL_DEFINE(places, privcall_out, out)
{
    struct pc_places places = pc_specimen_places();

    return privcall_put(out, &places, sizeof places);
}

PRIVCALL_DEFINE(is_marked)
{
    return pc_specimen_is_marked();
}

PRIVCALL_DEFINE(is_fooled)
{
    return pc_specimen_is_fooled();
}

PRIVCALL_DEFINE(keep_in_thread)
{
    pc_specimen_stash();
    return 0;
}

/* 0 where the vault has no process of its own. */
PRIVCALL_DEFINE(process)
{
    long pid = sizeof(long) == sizeof(int64_t) ? syscall(SYS_getpid) : 0;

    return pid > 0 ? pid : 0;
}

PRIVCALL_DEFINE(hold, uint32_t, rounds)
{
    pc_specimen_hold(rounds);
    return 0;
}

/* What an intruder's vault would offer. It serves only as the second vault. */
PRIVCALL_DEFINE_SETUP(peek, uint64_t, address, privcall_out, out)
{
    return privcall_put(out, (const void *)(uintptr_t)address, sizeof specimen.secret);
}
