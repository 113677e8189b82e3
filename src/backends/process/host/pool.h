/* The program's end of a pool: the copies of a stateless vault. See abi/process.h. */
#ifndef PC_PROCESS_HOST_POOL_H
#define PC_PROCESS_HOST_POOL_H

#include "host/backend.h"

extern const struct pc_pool_backend pc_process_pool;

#endif
