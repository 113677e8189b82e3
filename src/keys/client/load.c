#include "keys/client/load.h"

#include "keys/client/public_half.h"

struct pc_key *pc_key_load(OSSL_LIB_CTX *library, const char *path, OSSL_PASSPHRASE_CALLBACK *ask,
                           void *ask_argument, struct pc_failure *failure)
{
    struct pc_loaded_key *loaded = pc_key_file_load(path, ask, ask_argument, failure);

    if (loaded == NULL)
        return NULL;
    EVP_PKEY *public_half = pc_public_half_from_report(library, &loaded->report);
    struct pc_key *key = pc_key_create(library, loaded->report.type, public_half);
    if (key != NULL) {
        key->came_with_certificate = loaded->report.has_certificate != 0;
        key->private_half = pc_private_half_create(path, loaded, library, public_half);
    }
    pc_loaded_key_free(loaded);
    if (key != NULL && key->private_half != NULL)
        return key;
    pc_key_release(key);
    if (public_half == NULL)
        pc_failed_with(failure, PC_KEY_TYPE_UNSUPPORTED,
                       "%s: no other active provider takes its public half", path);
    else
        pc_failed(failure, PC_KEY_NO_MEMORY);
    return NULL;
}
