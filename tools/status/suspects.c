#include "status/suspects.h"

#include "common/memory.h"

#include <err.h>
#include <openssl/ec.h>
#include <search.h>
#include <string.h>

#define MAX_SUSPECT_BYTES (256U << 20)
/* An allocator leaves about this much after a key. What goes on for longer is something else. */
#define MAX_SLACK      32
#define MAX_POINT_SIZE 160

struct suspect {
    struct suspect *next;
    int algorithm;
    struct pc_pids processes;
    size_t size;
    const unsigned char *bytes;
};

static struct suspect *suspects;
static void *tree;
static size_t total_bytes;

static int compare(const void *left_item, const void *right_item)
{
    const struct suspect *left = left_item, *right = right_item;

    if (left->size != right->size)
        return left->size < right->size ? -1 : 1;
    return memcmp(left->bytes, right->bytes, left->size);
}

/* Workers are copies of their master, so most suspects are seen many times. */
void pc_add_suspect(const unsigned char *bytes, size_t size, int algorithm, pid_t pid)
{
    struct suspect new = {.next = suspects, .size = size, .bytes = bytes};
    struct suspect **known = tfind(&new, &tree, compare);

    if (known == NULL && total_bytes < MAX_SUSPECT_BYTES) {
        total_bytes += 2 * sizeof new + size;
        suspects = pc_resize(NULL, 1, sizeof new + size);
        new.bytes = memcpy(suspects + 1, bytes, size);
        *suspects = new;
        known = tsearch(suspects, &tree, compare);
    }
    if (known == NULL) {
        pc_seen.gap = "it holds too much random data; use `privcall audit --pid` for each key";
        return;
    }
    if (algorithm != 0)
        (*known)->algorithm = algorithm;
    pc_pids_add(&(*known)->processes, pid);
}

static void add_holders(struct suspect *suspect, struct pc_seen_key *key)
{
    for (size_t i = 0; i < suspect->processes.count; i++)
        pc_pids_add(&key->holders, suspect->processes.all[i]);
}

/* A server may trust hundreds of authorities, and it serves none of their keys. */
static bool may_be_served(const struct pc_seen_key *key)
{
    return key->public_value.size != 0 &&
           (!key->is_authority || key->is_linked || key->is_presented);
}

static bool is_same_kind(const struct pc_seen_key *left, const struct pc_seen_key *right)
{
    return left->algorithm == right->algorithm && left->curve == right->curve &&
           left->public_value.size == right->public_value.size;
}

/* One test of a suspect serves for all keys of a kind. */
struct trial {
    struct pc_seen_key **keys;
    size_t count;
    BIGNUM **moduli;
    EC_GROUP *group;
    EC_POINT *point;
    BN_CTX *context;
    BIGNUM *number, *remainder;
};

static void look_up(const struct trial *trial, struct suspect *suspect, const void *public_value,
                    size_t size)
{
    for (size_t i = 0; i < trial->count; i++)
        if (size == trial->keys[i]->public_value.size &&
            memcmp(trial->keys[i]->public_value.data, public_value, size) == 0)
            add_holders(suspect, trial->keys[i]);
}

static bool read_number(const struct trial *trial, const struct suspect *suspect, size_t size,
                        bool is_reversed)
{
    return (is_reversed ? BN_lebin2bn : BN_bin2bn)(suspect->bytes, (int)size, trial->number) !=
           NULL;
}

static void try_prime(const struct trial *trial, struct suspect *suspect, bool is_reversed)
{
    size_t size = (trial->keys[0]->public_value.size + 1) / 2;

    if (suspect->size < size || !read_number(trial, suspect, size, is_reversed) ||
        !BN_is_odd(trial->number) || (size_t)BN_num_bytes(trial->number) < size)
        return;
    for (size_t i = 0; i < trial->count; i++)
        if (BN_mod(trial->remainder, trial->moduli[i], trial->number, trial->context) &&
            BN_is_zero(trial->remainder))
            add_holders(suspect, trial->keys[i]);
}

static bool has_room_for_just(const struct suspect *suspect, size_t size)
{
    return suspect->size >= size && suspect->size <= size + MAX_SLACK;
}

static void try_scalar(const struct trial *trial, struct suspect *suspect, bool is_reversed)
{
    size_t size = trial->keys[0]->public_value.size / 2;
    unsigned char point[MAX_POINT_SIZE];

    if (has_room_for_just(suspect, size) && read_number(trial, suspect, size, is_reversed) &&
        BN_cmp(trial->number, EC_GROUP_get0_order(trial->group)) < 0 &&
        EC_POINT_mul(trial->group, trial->point, trial->number, NULL, NULL, trial->context))
        look_up(trial, suspect, point,
                EC_POINT_point2oct(trial->group, trial->point, POINT_CONVERSION_UNCOMPRESSED, point,
                                   sizeof point, trial->context));
}

static void try_raw_key(const struct trial *trial, struct suspect *suspect)
{
    unsigned char point[MAX_POINT_SIZE];
    size_t size = trial->keys[0]->public_value.size;

    if (size > sizeof point || !has_room_for_just(suspect, size))
        return;
    EVP_PKEY *key =
        EVP_PKEY_new_raw_private_key(trial->keys[0]->algorithm, NULL, suspect->bytes, size);
    if (key != NULL && EVP_PKEY_get_raw_public_key(key, point, &size))
        look_up(trial, suspect, point, size);
    EVP_PKEY_free(key);
}

/* An SLH-DSA key is a secret and then the public half, of the same size. */
static void try_joined_halves(const struct trial *trial, struct suspect *suspect)
{
    size_t size = trial->keys[0]->public_value.size;

    if (suspect->size >= 2 * size)
        look_up(trial, suspect, suspect->bytes + size, size);
}

static void try_suspect(const struct trial *trial, struct suspect *suspect)
{
    int algorithm = trial->keys[0]->algorithm;

    for (int is_reversed = 0; is_reversed <= 1; is_reversed++) {
        if (algorithm == EVP_PKEY_RSA)
            try_prime(trial, suspect, is_reversed);
        else if (trial->point != NULL)
            try_scalar(trial, suspect, is_reversed);
        else if (!is_reversed && (algorithm == EVP_PKEY_ED25519 || algorithm == EVP_PKEY_ED448 ||
                                  algorithm == EVP_PKEY_X25519 || algorithm == EVP_PKEY_X448))
            try_raw_key(trial, suspect);
        else if (!is_reversed && algorithm != EVP_PKEY_EC)
            try_joined_halves(trial, suspect);
    }
}

static void *must_have(void *allocated)
{
    if (allocated == NULL)
        errx(PC_EXIT_NO_VERDICT, "out of memory");
    return allocated;
}

/* `first` is the first key of its kind. */
static void try_kind(struct pc_seen_key *first, uint64_t deadline_ns)
{
    struct trial trial = {.context = must_have(BN_CTX_new()),
                          .number = must_have(BN_new()),
                          .remainder = must_have(BN_new())};

    for (struct pc_seen_key *key = first; key != NULL; key = key->next) {
        if (!may_be_served(key) || !is_same_kind(key, first))
            continue;
        trial.keys = pc_resize(trial.keys, trial.count + 1, sizeof(void *));
        trial.moduli = pc_resize(trial.moduli, trial.count + 1, sizeof(void *));
        trial.keys[trial.count] = key;
        trial.moduli[trial.count++] =
            must_have(BN_bin2bn(key->public_value.data, (int)key->public_value.size, NULL));
    }
    if (first->curve != NID_undef && (trial.group = EC_GROUP_new_by_curve_name(first->curve)))
        trial.point = must_have(EC_POINT_new(trial.group));
    for (struct suspect *suspect = suspects; suspect != NULL && !pc_is_too_late(deadline_ns);
         suspect = suspect->next)
        try_suspect(&trial, suspect);
    for (size_t i = 0; i < trial.count; i++)
        BN_free(trial.moduli[i]);
    free(trial.moduli);
    free(trial.keys);
    EC_POINT_free(trial.point);
    EC_GROUP_free(trial.group);
    BN_free(trial.number);
    BN_free(trial.remainder);
    BN_CTX_free(trial.context);
}

static bool is_first_of_its_kind(const struct pc_seen_key *key)
{
    for (const struct pc_seen_key *other = pc_seen.keys; other != key; other = other->next)
        if (may_be_served(other) && is_same_kind(other, key))
            return false;
    return true;
}

/* Most parts of a key match no public half, even if the key has been named by another part. */
static bool has_named_key(int algorithm)
{
    for (const struct pc_seen_key *key = pc_seen.keys; key != NULL; key = key->next)
        if (key->holders.count != 0 &&
            (key->algorithm == algorithm ? key->public_value.size != 0
                                         : algorithm == PC_ANY_ALGORITHM))
            return true;
    return false;
}

void pc_try_suspects(uint64_t deadline_ns)
{
    for (struct pc_seen_key *key = pc_seen.keys; key != NULL; key = key->next)
        if (may_be_served(key) && is_first_of_its_kind(key))
            try_kind(key, deadline_ns);
    for (int is_any = 0; is_any <= 1; is_any++)
        for (struct suspect *suspect = suspects; suspect != NULL; suspect = suspect->next)
            if ((is_any ? suspect->algorithm < 0 : suspect->algorithm > 0) &&
                !has_named_key(suspect->algorithm))
                add_holders(suspect, pc_see_key(suspect->algorithm, 0, (struct pc_span){0}));
}
