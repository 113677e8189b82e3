/*
 * A server that reads its certificate from a file with the key in it reads the key too. How much of
 * that stays in its memory is luck, so this looks at the files that its memory names.
 */
#pragma once

#include "audit/key_search/walk.h"

void pc_find_file_names(const struct pc_memory_piece *piece);

/* Notes on each key which of those files start with its certificate. */
void pc_read_certificate_files(uint64_t deadline_ns);
