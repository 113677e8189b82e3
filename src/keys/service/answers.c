/* Checks links and capabilities. Key files and sealed keys only pass through here, unopened. */
#include "keys/service/answers.h"

#include "keys/client/key_file.h"
#include "keys/client/sealed_key.h"
#include "keys/service/key_path.h"
#include "keys/service/secrets.h"
#include "keys/service/state.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static const struct pc_registry *registry;

void pc_answers_start(const struct pc_registry *served)
{
    struct pc_state state = pc_state_open(served);
    struct pc_failure failure;

    registry = served;
    if (!pc_capability_read_key(state.capability_key_fd))
        err(EXIT_FAILURE, "cannot read the state's capability-key");
    close(state.capability_key_fd);
    pc_keys_hold();
    if (pc_connection_open_shared(state.wrapping_key_fd, &failure) != 0)
        errx(EXIT_FAILURE, "%s: %s", pc_reason_texts[failure.reason], failure.detail);
}

int pc_allow_load(struct pc_session *session, const struct pc_link_proof *proof,
                  struct pc_failure *failure)
{
    int err = pc_registry_read(registry, proof->id, &session->entry, failure);

    pc_id_path(registry->folder, proof->id, session->entry_path);
    session->capability_size = 0;
    if (err != 0)
        return err;
    if (!pc_entry_has_token(&session->entry, proof))
        return pc_failed_with(failure, PC_KEY_LINK_UNKNOWN, "%s", session->entry_path);
    /* The registry's owner could write itself any entry. */
    if (session->user != registry->address.user &&
        !pc_entry_has_user(&session->entry, session->user))
        return pc_failed_with(failure, PC_KEY_LINK_NOT_YOURS, "%s is not for user %u",
                              session->entry.link, session->user);
    memcpy(session->capability.id, proof->id, sizeof proof->id);
    return 0;
}

static int check_not_revoked(const struct pc_session *session, struct pc_failure *failure)
{
    if (access(session->entry_path, F_OK) == 0)
        return 0;
    return pc_failed_with(failure, errno == ENOENT ? PC_KEY_LINK_UNKNOWN : PC_KEY_SERVICE_FAILED,
                          "%s: %s", session->entry_path, strerror(errno));
}

static int put_loaded_key(struct pc_capability *capability, const struct pc_loaded_key *key,
                          struct pc_result *result, struct pc_failure *failure)
{
    size_t size = PC_CAPABILITY_HEAD + key->sealed_size;

    memcpy(capability->sealed, key->sealed, key->sealed_size);
    if (!pc_capability_add_tag(capability, size))
        return pc_failed(failure, PC_KEY_NO_MEMORY);
    memcpy(mempcpy(result->bytes, &key->report, sizeof key->report), capability, size);
    result->size = sizeof key->report + size;
    return 0;
}

int pc_answer_load(struct pc_session *session, const struct pc_span *passphrase,
                   struct pc_result *result, struct pc_failure *failure)
{
    struct pc_loaded_key *key;
    int err = check_not_revoked(session, failure);
    int fd = err != 0 ? err : pc_key_path_open_to_read(session->entry.key, failure);

    if (fd < 0)
        return fd;
    err = pc_key_file_load_open(fd, session->entry.key, pc_give_passphrase, (void *)passphrase,
                                &key, failure);
    close(fd);
    if (err == 0)
        err = put_loaded_key(&session->capability, key, result, failure);
    pc_loaded_key_free(key);
    return err;
}

int pc_answer_load_secret(struct pc_session *session, uint32_t kind, struct pc_result *result,
                          struct pc_failure *failure)
{
    int err = check_not_revoked(session, failure);

    if (err == 0)
        err = pc_secrets_load(session->capability.id, kind, session->entry.key, failure);
    if (err != 0)
        return err;
    const struct pc_loaded_key key = {.sealed_size = 1, .sealed = {(unsigned char)kind}};
    return put_loaded_key(&session->capability, &key, result, failure);
}

int pc_allow_use(struct pc_session *session, struct pc_span given, struct pc_failure *failure)
{
    struct pc_capability *capability = &session->capability;

    /* The client sent both sides of this comparison, so its time tells nothing. */
    if (given.size != 0 && given.size == session->capability_size &&
        memcmp(given.data, capability, given.size) == 0)
        return 0;
    session->capability_size = 0;
    session->counts = NULL;
    session->secret = NULL;
    if (given.size > sizeof *capability ||
        !pc_capability_is_genuine(memcpy(capability, given.data, given.size), given.size))
        return pc_failed_with(failure, PC_KEY_LOST,
                              "the key service did not load it, or its state was removed");
    session->capability_size = given.size;
    pc_id_path(registry->folder, capability->id, session->entry_path);
    return check_not_revoked(session, failure);
}

/* A full disk stops the count, and not the server. */
static void count(struct pc_session *session, enum pc_key_action action)
{
    static _Atomic bool has_warned;

    if (session->counts == NULL)
        session->counts = pc_counts_map(registry, session->capability.id);
    if (session->counts == NULL && !has_warned) {
        has_warned = true;
        warn("cannot keep counts in %s", registry->state);
    }
    if (session->counts != NULL)
        ++*(action == PC_SIGN ? &session->counts->signatures : &session->counts->other_uses);
}

static bool is_for_secret(const struct pc_session *session)
{
    return session->capability_size == PC_CAPABILITY_HEAD + 1;
}

size_t pc_answer_room(const struct pc_session *session)
{
    return is_for_secret(session) ? PC_SECRET_RESULT_MAX : PC_RESULT_MAX;
}

/* After a restart of the service, the first use of a secret loads it. */
static int find_secret(struct pc_session *session, struct pc_failure *failure)
{
    const uint8_t *id = session->capability.id;
    uint32_t kind = session->capability.sealed[0];

    session->secret = pc_secrets_find(id, kind);
    if (session->secret != NULL)
        return 0;
    int err = pc_registry_read(registry, id, &session->entry, failure);
    if (err == 0)
        err = pc_secrets_load(id, kind, session->entry.key, failure);
    session->secret = pc_secrets_find(id, kind);
    return err;
}

static int use_secret(struct pc_session *session, enum pc_key_action action,
                      const struct pc_key_job *job, struct pc_failure *failure)
{
    int err = session->secret == NULL ? find_secret(session, failure) : 0;

    return err != 0 ? err : pc_secret_use(session->secret, action, job, failure);
}

int pc_answer_use(struct pc_session *session, enum pc_key_action action,
                  const struct pc_key_job *job, struct pc_failure *failure)
{
    struct pc_span sealed = {session->capability.sealed,
                             session->capability_size - PC_CAPABILITY_HEAD};
    struct pc_sealed_job call = {sealed, action, job, *job->size};
    int64_t reason = PC_KEY_OK;
    int err = check_not_revoked(session, failure);

    if (err == 0)
        err = is_for_secret(session)
                  ? use_secret(session, action, job, failure)
                  : pc_connection_open_and_call(pc_sealed_key_call, &call, &reason, failure);
    if (err != 0 || reason != PC_KEY_OK)
        return err != 0 ? err : pc_failed(failure, reason);
    count(session, action);
    return 0;
}
