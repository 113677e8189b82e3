/* Looks through memory for records, certificates, and whatever may be a private key. */
#pragma once

#include "audit/key_search/walk.h"

/* The piece is untrusted, and starts at a multiple of 8. */
void pc_scan_piece(const struct pc_memory_piece *piece);
/* The part of that which finds links, and adds up their uses. */
void pc_scan_records(const struct pc_memory_piece *piece);
