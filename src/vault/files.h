/* Moves bytes between the caller's files and the vault. A failure leaves its errno in result. */
#pragma once

#include "vault/call.h"

enum pc_status pc_files_take(struct pc_call *call);
enum pc_status pc_files_read(struct pc_call *call);
enum pc_status pc_files_write(struct pc_call *call);
