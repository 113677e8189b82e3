/* The fork handlers, which give a child its own copy of each open vault. */
#pragma once

/* Fails if they could not be installed when the library was loaded. */
int pc_fork_check_handlers(void);
