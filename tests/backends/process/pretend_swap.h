/* Makes the library see a machine with swap, where it insists on locked memory. */
#ifndef PC_TESTS_PRETEND_SWAP_H
#define PC_TESTS_PRETEND_SWAP_H

void pretend_swap(void);

#endif
