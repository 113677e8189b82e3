/* Has libcrypto wipe all that it frees. By itself it leaves the scalar behind after ECDH. */
#ifndef PC_KEYS_VAULT_HEAP_H
#define PC_KEYS_VAULT_HEAP_H

#include <stdbool.h>

/* Must come before any other use of libcrypto. */
bool pc_heap_start(void);

#endif
