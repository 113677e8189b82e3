/* All that can be done with a private key from the cache. */
#pragma once

#include "keys/vault/cache.h"
#include "keys/vault/request.h"

enum pc_reason pc_operate(struct pc_lease *lease, const struct pc_key_request *request,
                          struct pc_answer *answer);
