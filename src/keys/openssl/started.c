/* A key's list of started operations. Threads only add to it, so reading takes no lock. */
#include "keys/openssl/started.h"

#include "keys/openssl/fetch_order.h"

#include <stdlib.h>
#include <string.h>

#define MAX_KEPT 4

struct pc_started {
    struct pc_started *next;
    unsigned count; /* of this one and those after it */
    struct pc_operation *operation;
    char digest_name[];
};

static void swap(struct pc_operation *one, struct pc_operation *other)
{
    const struct pc_operation first = *one;

    *one = *other;
    *other = first;
}

static bool become_copy(struct pc_operation *operation, struct pc_operation *origin)
{
    struct pc_operation *copy = pc_operation_copy(origin, origin);

    if (copy == NULL)
        return false;
    swap(operation, copy);
    pc_operation_free(copy);
    return true;
}

bool pc_started_copy(struct pc_operation *operation, const struct pc_keydata *keydata,
                     const char *digest_name)
{
    const struct pc_started *started = keydata->started;

    while (started != NULL && strcmp(started->digest_name, digest_name) != 0)
        started = started->next;
    if (started == NULL)
        return false;
    pc_cache_others_first(operation->provider, keydata->type);
    return become_copy(operation, started->operation);
}

static void destroy(struct pc_started *started)
{
    pc_operation_free(started->operation);
    free(started);
}

void pc_started_keep(struct pc_operation *operation, struct pc_keydata *keydata,
                     const char *digest_name)
{
    struct pc_started *first = keydata->started;
    unsigned count = first != NULL ? first->count + 1 : 1;
    size_t size = strlen(digest_name) + 1;
    struct pc_started *added = count <= MAX_KEPT ? malloc(sizeof *added + size) : NULL;

    if (added == NULL)
        return;
    *added =
        (struct pc_started){first, count, pc_operation_new(operation->provider, operation->kind)};
    memcpy(added->digest_name, digest_name, size);
    if (added->operation != NULL) {
        swap(operation, added->operation);
        if (!become_copy(operation, added->operation))
            swap(operation, added->operation);
        else if (atomic_compare_exchange_strong(&keydata->started, &first, added))
            return;
    }
    destroy(added);
}

void pc_started_drop(struct pc_keydata *keydata)
{
    struct pc_started *next = atomic_exchange(&keydata->started, NULL);

    while (next != NULL) {
        struct pc_started *started = next;
        next = started->next;
        destroy(started);
    }
}
