/* Requests to the key service. The caller has a hold on the keys and on the service's sockets. */
#pragma once

#include "keys/client/key_file.h"
#include "keys/client/link.h"

/* As pc_key_file_load(). In place of the sealed key, `*loaded` gets the service's capability. */
int pc_service_load(const struct pc_service_link *link, pc_ask_passphrase *ask, void *ask_argument,
                    struct pc_loaded_key **loaded, struct pc_failure *failure);

/* The same for a secret, which the service itself keeps up with its file. */
int pc_service_load_secret(const struct pc_service_link *link, enum privcall_secret_kind kind,
                           struct pc_loaded_key **loaded, struct pc_failure *failure);

/* `room` stands for the job's own figure, which may be far more than a result needs. */
int pc_service_use(const struct pc_service_address *address, struct pc_span capability,
                   enum pc_key_action action, const struct pc_key_job *job, size_t room,
                   struct pc_failure *failure);
