/* The last code that a keeper runs: see backends/process/host/spawn.c. */
#pragma once

#include <stddef.h>

/*
 * Assumes: a single-threaded copy of the program, with every signal blocked and no rseq area.
 * Guarantees: it unmaps all but its own page, so that it keeps none of the program's memory, and
 * exits once it has reaped its last child. It touches no stack.
 */
_Noreturn void pc_keeper_reap(size_t page_size);
