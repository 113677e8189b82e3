/* Closes the helper off, before any of the user's code runs. Each step gives 0 or an errno. */
#pragma once

#include <stdbool.h>

/* Leaves an unprivileged process that its own user cannot trace, read or dump. */
int pc_sandbox_drop_privileges(void);

int pc_sandbox_install_filter(void);

/* After the first step: false for a call that the program's own filters would kill for. */
bool pc_sandbox_may_call(int number);
