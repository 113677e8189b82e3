/*
 * Loads a mechanism that is not part of libprivcall, from privcall/modules/ beside the library.
 *
 * Nothing but the library's own place decides which file that is: no variable, no search path, no
 * working directory and no later chroot. So a set-uid program trusts a module exactly as it trusts
 * the library.
 */
#pragma once

/*
 * Sets *table to the address of `symbol` in the module, unless it is set already. The module stays
 * loaded. Fails through pc_fail(), with -ENOTSUP if the module is missing or is not to be used.
 *
 * The caller must hold no lock of ours, since a constructor that calls us holds the loader's.
 */
int pc_load_module(const char *name, const char *symbol, _Atomic(const void *) *table);
