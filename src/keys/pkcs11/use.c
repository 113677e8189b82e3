/* Uses a private key, and puts a failure in PKCS#11's terms. */
#include "keys/pkcs11/use.h"

#include "keys/pkcs11/lock.h"
#include "keys/pkcs11/report.h"

#include <stdlib.h>
#include <string.h>

CK_RV pc_token_key_choose(const CK_MECHANISM *asked, CK_FLAGS use, CK_OBJECT_HANDLE handle,
                          const struct pc_mechanism **mechanism, const struct pc_token_key **key)
{
    const struct pc_token_object *object = pc_object_find(handle);

    if (asked == NULL)
        return CKR_ARGUMENTS_BAD;
    *mechanism = pc_mechanism_find(asked->mechanism);
    if (*mechanism == NULL || ((*mechanism)->flags & use) == 0)
        return CKR_MECHANISM_INVALID;
    if (object == NULL)
        return CKR_KEY_HANDLE_INVALID;
    *key = object->key;
    if (*key == NULL)
        return CKR_KEY_FUNCTION_NOT_PERMITTED;
    if (!pc_mechanism_takes(*mechanism, pc_key_describe((*key)->key)->type))
        return CKR_KEY_TYPE_INCONSISTENT;
    return CKR_OK;
}

static CK_RV result_of(enum pc_reason reason)
{
    switch (reason) {
    case PC_KEY_RAW_RSA:
        return CKR_DATA_LEN_RANGE;
    case PC_KEY_BAD_SCHEME:
    case PC_KEY_OLD_LIBCRYPTO:
        return CKR_MECHANISM_PARAM_INVALID;
    case PC_KEY_NO_MEMORY:
        return CKR_DEVICE_MEMORY;
    default:
        return CKR_DEVICE_ERROR;
    }
}

CK_RV pc_token_key_use(const struct pc_token_key *key, enum pc_key_action action,
                       const struct pc_key_job *job, CK_RV bad_input)
{
    struct pc_failure failure;

    int own_state = pc_module_begin_key_use();
    int err = pc_key_use(key->key, action, job, &failure);
    /* A peer chooses some inputs, and must not fill the log. */
    char *path = err != 0 && failure.reason != PC_KEY_BAD_INPUT ? strdup(key->path) : NULL;
    pc_module_end_key_use(own_state);
    if (path != NULL)
        pc_report_failure(path, &failure);
    free(path);
    if (err == 0)
        return CKR_OK;
    return failure.reason == PC_KEY_BAD_INPUT ? bad_input : result_of(failure.reason);
}
