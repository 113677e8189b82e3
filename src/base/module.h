/*
 * Loads a mechanism that is not part of libprivcall, from privcall/modules/ beside the library.
 *
 * Nothing but the library's own place decides which file that is: no variable, no search path and
 * no working directory. So a set-uid program trusts a module exactly as it trusts the library.
 */
#ifndef PC_BASE_MODULE_H
#define PC_BASE_MODULE_H

/*
 * Gives the address of `symbol` in the module, which stays loaded, or NULL and a message. The
 * caller must hold no lock of ours, since a constructor that calls us holds the loader's.
 */
const void *pc_module_load(const char *name, const char *symbol);

#endif
