/*
 * Marks a declaration that libprivcall exports to the rest of privcall: its modules, its commands
 * and libprivcall-sealed. The symbol gets our prefix, or a function of the same name in the user's
 * program would take its place. src/CMakeLists.txt gives these symbols a version of their own.
 */
#pragma once

#define PC_EXPORT(name) __asm__("privcall_private_" #name)
