/* Gives a child of fork its own copy of each region. */
#pragma once

/* Fails if the handlers could not be installed when the library was loaded. */
int pc_region_check_fork_handlers(void);
