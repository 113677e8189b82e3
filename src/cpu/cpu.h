/*
 * All that the core knows about the CPU. Each folder here defines the same names, and x86_64/
 * explains them. The mechanisms that exist only on x86-64 keep their own assembly.
 *
 * Assembly and the 32-bit vaults of `ring` may include this, and get only the constants.
 */
#pragma once

#if defined __x86_64__ || defined __i386__
#include "cpu/x86_64/cpu.h"
#elif defined __aarch64__ && defined __AARCH64EL__
#include "cpu/aarch64/cpu.h"
#else
#error "privcall runs on x86-64 and little-endian aarch64"
#endif
