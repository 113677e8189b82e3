/* The program's end of a family: the copies of a stateless vault. See abi/process.h. */
#ifndef PC_PROCESS_HOST_FAMILY_H
#define PC_PROCESS_HOST_FAMILY_H

#include "host/backend.h"

extern const struct pc_family_backend pc_process_family;

#endif
