/* OpenSSH keeps a private key encrypted, under the hash of random bytes that lie beside it. */
#pragma once

#include "audit/key_search/walk.h"

void pc_find_openssh_keys(const struct pc_memory_piece *piece);
