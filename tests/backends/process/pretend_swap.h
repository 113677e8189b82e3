/* Makes the library see a machine with swap, where it insists on locked memory. */
#pragma once

void pretend_swap(void);
