/* The functions of gate.S, and the offsets that it needs. abi/ring.h has the protocol. */
#pragma once

#include "abi/ring.h"

/* Offsets in struct privcall_vault and struct pc_lane, which step.c checks. */
#define PC_VAULT_PAUSED  64
#define PC_VAULT_WAITERS 68
#define PC_VAULT_LANE    128
#define PC_LANE_SHIFT    6
#define PC_LANE_ID       24
#define PC_LOWEST_ERRNO  (-4095)

#ifndef __ASSEMBLER__

#include <stdint.h>

struct pc_ring_exit {
    uint32_t outcome;
    int64_t value; /* of an empty call that is done */
};

struct pc_ring_exit pc_ring_enter(uint32_t lane_id, uint32_t routine);
long pc_ring_request(enum pc_ring_request request, uint64_t first, uint64_t second, uint64_t third);

#endif
