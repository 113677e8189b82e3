/* The list grows by at most three entries for each link that the registry's owner has made. */
#include "keys/service/secrets.h"

#include "keys/service/key_path.h"

#include <pthread.h>
#include <stdlib.h>

struct known_secret {
    uint8_t id[PC_LINK_ID_SIZE];
    struct privcall_secret *secret;
    struct known_secret *next;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct known_secret *first;

static struct privcall_secret *find(const uint8_t id[PC_LINK_ID_SIZE], uint32_t kind)
{
    for (const struct known_secret *each = first; each != NULL; each = each->next)
        if (memcmp(each->id, id, sizeof each->id) == 0 && pc_secret_kind(each->secret) == kind)
            return each->secret;
    return NULL;
}

struct privcall_secret *pc_secrets_find(const uint8_t id[PC_LINK_ID_SIZE], uint32_t kind)
{
    pthread_mutex_lock(&mutex);
    struct privcall_secret *secret = find(id, kind);
    pthread_mutex_unlock(&mutex);
    return secret;
}

int pc_secrets_load(const uint8_t id[PC_LINK_ID_SIZE], uint32_t kind, const char *path,
                    struct pc_failure *failure)
{
    struct known_secret *loaded = malloc(sizeof *loaded);

    if (loaded == NULL)
        return pc_failed(failure, PC_KEY_NO_MEMORY);
    int err = pc_secret_load(path, pc_key_path_open_to_read, kind, &loaded->secret, failure);
    pthread_mutex_lock(&mutex);
    bool is_new = err == 0 && find(id, kind) == NULL;
    if (is_new) {
        memcpy(loaded->id, id, sizeof loaded->id);
        loaded->next = first;
        first = loaded;
    }
    pthread_mutex_unlock(&mutex);
    if (!is_new) {
        pc_secret_free(loaded->secret);
        free(loaded);
    }
    return err;
}
