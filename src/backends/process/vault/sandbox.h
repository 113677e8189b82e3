/* Closes the helper off, before any of the user's code runs. Each step gives 0 or an errno. */
#pragma once

/* Leaves an unprivileged process that its own user cannot trace, read or dump. */
int pc_sandbox_drop_privileges(void);

int pc_sandbox_install_filter(void);
