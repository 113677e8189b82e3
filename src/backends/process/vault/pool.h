/* Takes requests for new copies from any process of a pool. See abi/process.h. */
#pragma once

#include "abi/process.h"

#include <stdbool.h>

/* Takes the pool's two descriptors from the socket. Gives 0 or an errno. */
int pc_pool_create(void);

bool pc_pool_exists(void);

/* When to poll the requests and the liveness lock next, or 0 if there is no pool. */
uint64_t pc_pool_next_poll_ns(void);
bool pc_pool_is_time_to_poll(void);
void pc_pool_schedule_poll_now(void); /* or shortly, while there are idle copies */
void pc_pool_schedule_poll_soon(void);

/* Each time that there is none, the next poll comes later. */
bool pc_pool_has_request(void);

/* Gives the request's ack, or NULL if it was malformed or another copy has taken it. */
struct pc_ack *pc_pool_take_request(int helper_fds[PC_HELPER_FD_COUNT]);

/* After the process that this copy served has ended: takes a request if one comes soon. False if
 * none does, or if enough copies are idle already. */
bool pc_pool_await_request(int helper_fds[PC_HELPER_FD_COUNT]);
