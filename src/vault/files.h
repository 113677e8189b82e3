/* Moves bytes between the caller's files and the vault. A failure leaves its errno in io_error. */
#pragma once

#include "vault/call.h"

enum pc_status pc_files_take(struct pc_call *call);

/*
 * Reads each privcall_file and privcall_line, in order. It takes at most `ready` bytes of the line
 * that the last try left unfinished. With PC_MORE_INPUT, result says which line that now is.
 */
enum pc_status pc_files_read(struct pc_call *call, uint64_t ready);

enum pc_status pc_files_write(struct pc_call *call);
