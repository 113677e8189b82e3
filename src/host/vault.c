#include "host/vault.h"

#include <privcall/privcall.h>

#include <errno.h>
#include <stdio.h>

void pc_vault_note_unavailable(struct privcall_vault *vault)
{
    (void)snprintf(vault->why_unavailable, sizeof vault->why_unavailable, "%s", privcall_error());
}

int pc_vault_fail_unavailable(const struct privcall_vault *vault)
{
    const char *reason = vault->why_unavailable;

    if (vault->is_closed)
        reason = "it was closed";
    else if (reason[0] == '\0')
        reason = (vault->flags & PRIVCALL_NO_FORK) != 0
                     ? "it was opened with PRIVCALL_NO_FORK"
                     : "only fork() copies it, and not in a signal handler during a call";
    return pc_fail(EOWNERDEAD, "this process has no vault %s: %s", vault->image->name, reason);
}

int pc_vault_activate(struct privcall_vault *vault)
{
    int err =
        vault->backend->activate(vault->instances.active, &vault->lanes, &vault->usable_lanes);

    vault->routine_count = err == 0 && !vault->is_closed ? vault->image->routine_count : 0;
    if (err != 0)
        pc_vault_note_unavailable(vault);
    return err;
}

int pc_vault_pause(struct privcall_vault *vault)
{
    /* With a time-out, every call ends by itself. */
    bool may_hang = vault->timeout_ms == 0 && vault->backend->ping != NULL;

    while (!pc_lanes_pause_until(&vault->lanes, may_hang ? pc_now_ns() + PC_NS_PER_S : 0))
        if (vault->backend->ping(vault->instances.active) == -ETIMEDOUT)
            return -ETIMEDOUT;
    return 0;
}
