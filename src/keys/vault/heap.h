/* Has libcrypto wipe all that it frees. By itself it leaves the scalar behind after ECDH. */
#pragma once

#include <stdbool.h>

/* Must come before any other use of libcrypto. */
bool pc_heap_start(void);
