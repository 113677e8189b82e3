/*
 * The one owner of protection keys: 14 and 15 are the vault's, and regions get 1 to 13. A function
 * that returns int fails with a negative errno through pc_fail(), and its message has no prefix.
 */
#pragma once

#include "base/export.h"

#include <stdbool.h>
#include <stdint.h>

#define PC_FIRST_VAULT_KEY 14
#define PC_KEY_COUNT       16

/* A key's bits in PKRU: access disabled, then write disabled. */
static inline uint32_t pc_pkeys_bits(int key, uint32_t rights)
{
    return rights << (2 * key);
}

/* Whether the CPU has keys and the kernel has turned them on. It makes no system call. */
#ifdef __x86_64__
bool pc_pkeys_exist(void);
#else
#define pc_pkeys_exist() false
#endif

/* Whether this process may use them; if not, -ENOTSUP, the cause and what to do. */
int pc_pkeys_probe(void) PC_EXPORT(pkeys_probe);

/*
 * Allocates keys 14 and 15 for good, closed to this thread, whose other rights stay as they were.
 * -EBUSY if the program holds either. May be called again. Probes first.
 */
int pc_pkeys_take_vault_keys(void) PC_EXPORT(pkeys_take_vault_keys);

/*
 * Gives a key from 1 to 13, closed to this thread, or -ENOSPC. Takes the vault's keys first: every
 * switch closes them, so the program must not come to own them. pkey_free() gives it back.
 */
int pc_pkeys_allocate(void);
