/* HMAC, Fernet and AES-GCM under a secret's keys. */
#pragma once

#include "keys/vault/request.h"
#include "keys/vault/secret_file.h"

bool pc_symmetric_start(void);

enum pc_reason pc_symmetric_operate(const struct pc_secret_keys *keys,
                                    const struct pc_key_request *request, privcall_out out);
