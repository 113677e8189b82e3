/* The functions of libc that a vault replaces, and the state that they keep for each copy. */
#pragma once

#include <sys/types.h>

/* The page-aligned bounds of all PRIVCALL_SHARED variables, from vault.ld. */
extern char pc_shared_start[], pc_shared_end[];

/* A back end calls this in each new copy, before any of the user's code runs there. */
void pc_renew_process_id(void);
