/* The program's end of a pool: the copies of a stateless vault. See abi/process.h. */
#pragma once

#include "host/backend.h"

extern const struct pc_pool_backend pc_process_pool;
