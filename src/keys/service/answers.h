/* Decides whether a request is allowed, and has the vault carry it out. */
#pragma once

#include "keys/service/capability.h"
#include "keys/service/counts.h"

/* What the service knows of one connection. Only the user is set to begin with. */
struct pc_session {
    uid_t user;
    struct pc_counts *counts;
    struct privcall_secret *secret; /* of the capability, once it has been used */
    size_t capability_size;         /* of the last genuine one, which need not be checked again */
    char entry_path[PC_ID_PATH_SIZE];
    struct pc_capability capability;
    struct pc_entry entry; /* of the link that is being loaded */
};

struct pc_result {
    size_t size;
    unsigned char bytes[PC_REPLY_MAX];
};

/* Opens the vault. Ends the command on failure. The registry must last. */
void pc_answers_start(const struct pc_registry *served);

/*
 * Each second function may be called only after the first has given 0 for the same session. A
 * client can draw out the time between them, so the second checks that the link is not revoked.
 */
int pc_allow_load(struct pc_session *session, const struct pc_link_proof *proof,
                  struct pc_failure *failure);
/* `passphrase` may be NULL. */
int pc_answer_load(struct pc_session *session, const struct pc_span *passphrase,
                   struct pc_result *result, struct pc_failure *failure);
int pc_answer_load_secret(struct pc_session *session, uint32_t kind, struct pc_result *result,
                          struct pc_failure *failure);

int pc_allow_use(struct pc_session *session, struct pc_span given, struct pc_failure *failure);
/* The most that the allowed request can give. For a load, that fits a pc_result. */
size_t pc_answer_room(const struct pc_session *session);
int pc_answer_use(struct pc_session *session, enum pc_key_action action,
                  const struct pc_key_job *job, struct pc_failure *failure);
