/* Moving the process into its virtual machine. Each gives 0, or fails through pc_fail(). */
#pragma once

struct pc_smap_machine;

/* Whether the CPU, the kernel and the process are fit. */
int pc_smap_probe(void);

/* Returns in ring 0, as do all other threads; or on failure with the process as it was. */
int pc_smap_enter(void);

/* The last step of that. */
int pc_smap_move_threads(struct pc_smap_machine *machine);
