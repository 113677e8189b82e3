/*
 * Has libcrypto take each random byte from the kernel. Its own generator takes longer, and has a
 * state that a copy of the vault, or of the whole machine, would share.
 */
#pragma once

#include <stdbool.h>

bool pc_random_start(void);
