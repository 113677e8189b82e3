/* A hash table of decoded keys, from which the least recently used is dropped first. */
#include "keys/vault/cache.h"

#include "keys/vault/decode.h"
#include "keys/vault/raw_key.h"
#include "keys/vault/seal.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define BUCKET_COUNT 4096
/* An estimate of the heap that a key takes, with its signing context and RSA's blinding. */
#define COST_BASE     3072
#define COST_PER_BYTE 6
/* The largest of these keys takes this much once expanded, even if only its seed was sealed. */
#define COST_LATTICE 40960

struct pc_cached_key {
    unsigned char name[PC_SEAL_NAME_SIZE];
    EVP_PKEY *key;
    enum pc_key_type type;
    size_t cost;
    unsigned borrowers;
    bool is_listed;
    struct pc_lease *idle;
    LIST_ENTRY(pc_cached_key) in_bucket;
    TAILQ_ENTRY(pc_cached_key) by_age;
};

LIST_HEAD(bucket, pc_cached_key);

/* Never held while a key is decoded or used. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct bucket buckets[BUCKET_COUNT];
static TAILQ_HEAD(, pc_cached_key) oldest_first = TAILQ_HEAD_INITIALIZER(oldest_first);
static size_t key_count;
static size_t total_cost;
static size_t cost_limit;

void pc_cache_start(size_t budget)
{
    cost_limit = budget;
}

static struct bucket *bucket_of(const void *name)
{
    uint32_t random;

    memcpy(&random, name, sizeof random);
    return &buckets[random % BUCKET_COUNT];
}

static struct pc_cached_key *find(const void *name)
{
    struct pc_cached_key *entry = LIST_FIRST(bucket_of(name));

    while (entry != NULL && CRYPTO_memcmp(entry->name, name, sizeof entry->name) != 0)
        entry = LIST_NEXT(entry, in_bucket);
    return entry;
}

static void destroy_if_unused(struct pc_cached_key *entry)
{
    if (entry->is_listed || entry->borrowers != 0)
        return;
    while (entry->idle != NULL) {
        struct pc_lease *lease = entry->idle;
        entry->idle = lease->next_idle;
        EVP_PKEY_CTX_free(lease->signer);
        free(lease);
    }
    EVP_PKEY_free(entry->key);
    free(entry);
}

static void evict(struct pc_cached_key *entry)
{
    LIST_REMOVE(entry, in_bucket);
    TAILQ_REMOVE(&oldest_first, entry, by_age);
    key_count--;
    total_cost -= entry->cost;
    entry->is_listed = false;
    destroy_if_unused(entry);
}

static void insert(struct pc_cached_key *entry)
{
    struct pc_cached_key *oldest = TAILQ_FIRST(&oldest_first);

    while (oldest != NULL && total_cost + entry->cost > cost_limit) {
        struct pc_cached_key *next = TAILQ_NEXT(oldest, by_age);
        evict(oldest);
        oldest = next;
    }
    LIST_INSERT_HEAD(bucket_of(entry->name), entry, in_bucket);
    TAILQ_INSERT_TAIL(&oldest_first, entry, by_age);
    key_count++;
    total_cost += entry->cost;
    entry->is_listed = true;
}

static struct pc_cached_key *decode(const void *name, const unsigned char *plain, size_t size)
{
    EVP_PKEY *key = plain[0] == PC_RAW_MARK ? pc_raw_unpack((const struct pc_raw_key *)plain)
                                            : pc_decode(plain, size);
    struct pc_cached_key *entry = key != NULL ? malloc(sizeof *entry) : NULL;

    if (entry == NULL) {
        EVP_PKEY_free(key);
        return NULL;
    }
    *entry = (struct pc_cached_key){.key = key, .type = pc_type_of(key)};
    entry->cost = pc_key_is_ml_dsa(entry->type) || pc_key_is_ml_kem(entry->type)
                      ? COST_LATTICE
                      : COST_BASE + COST_PER_BYTE * size;
    memcpy(entry->name, name, sizeof entry->name);
    return entry;
}

static struct pc_lease *lend(struct pc_cached_key *entry)
{
    struct pc_lease *lease = entry->idle;

    if (lease != NULL)
        entry->idle = lease->next_idle;
    else if ((lease = malloc(sizeof *lease)) != NULL)
        *lease = (struct pc_lease){.key = entry->key, .type = entry->type, .owner = entry};
    else
        return NULL;
    entry->borrowers++;
    TAILQ_REMOVE(&oldest_first, entry, by_age);
    TAILQ_INSERT_TAIL(&oldest_first, entry, by_age);
    return lease;
}

struct pc_lease *pc_cache_borrow(const void *name, const unsigned char *plain, size_t size)
{
    pthread_mutex_lock(&mutex);
    struct pc_cached_key *entry = find(name);
    if (entry == NULL) {
        pthread_mutex_unlock(&mutex);
        struct pc_cached_key *made = decode(name, plain, size);
        if (made == NULL)
            return NULL;
        pthread_mutex_lock(&mutex);
        entry = find(name); /* another thread may have been quicker */
        if (entry == NULL)
            insert(entry = made);
        else
            destroy_if_unused(made);
    }
    struct pc_lease *lease = lend(entry);
    pthread_mutex_unlock(&mutex);
    return lease;
}

void pc_cache_return(struct pc_lease *lease)
{
    struct pc_cached_key *entry = lease->owner;

    pthread_mutex_lock(&mutex);
    lease->next_idle = entry->idle;
    entry->idle = lease;
    entry->borrowers--;
    destroy_if_unused(entry);
    pthread_mutex_unlock(&mutex);
}

size_t pc_cache_forget(privcall_in sealed)
{
    pthread_mutex_lock(&mutex);
    struct pc_cached_key *entry = pc_has_sealed_size(sealed) ? find(sealed.data) : NULL;
    if (entry != NULL)
        evict(entry);
    size_t remaining = key_count;
    pthread_mutex_unlock(&mutex);
    return remaining;
}
