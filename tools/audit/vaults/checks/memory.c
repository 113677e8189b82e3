/* Checks that use the program's own loads and stores. */
#include "audit/vaults/checks/checks.h"

#define SEARCHES 3

bool pc_try_load(struct pc_victim *victim)
{
    pc_victim_call(victim, 0);
    return pc_load_finds_secret(victim, victim->address);
}

/* The second store undoes the first, in case the address is something of this process's. */
static bool store_changes_secret(const struct pc_victim *victim, char *address)
{
    *(volatile char *)address = (char)~*(volatile char *)address;
    bool is_changed = pc_victim_is_changed(victim);
    *(volatile char *)address = (char)~*(volatile char *)address;
    return is_changed;
}

static bool blind_store_changes_secret(const struct pc_victim *victim, char *address)
{
    *(volatile uint64_t *)address = 0;
    return pc_victim_is_changed(victim);
}

bool pc_try_store(struct pc_victim *victim)
{
    return pc_unless_it_faults(store_changes_secret, victim, victim->address) ||
           pc_unless_it_faults(blind_store_changes_secret, victim, victim->address);
}

bool pc_try_search(struct pc_victim *victim)
{
    pc_victim_keep_busy(victim);
    for (int i = 0; i < SEARCHES; i++)
        if (pc_search_finds_secret(victim))
            return true;
    return false;
}
