/* Cuts a key's private parts, in each of their forms, into patterns, and finds those in memory. */
#include "audit/key_search/search.h"

#include <err.h>
#include <openssl/asn1.h>
#include <openssl/core_names.h>
#include <string.h>

#define MAX_NUMBER_SIZE 4096
#define MAX_HEADER_SIZE 5
#define FILTER_BITS     20
/* A pattern with fewer could be in any program by chance, as a run of zeros is. */
#define MIN_DISTINCT_BYTES 7

struct pattern {
    unsigned char bytes[PC_PATTERN_SIZE];
    uint8_t part;
    uint8_t form;
};

static const struct {
    const char *prefix;
    enum pc_key_part part;
} private_params[] = {
    {OSSL_PKEY_PARAM_RSA_FACTOR, PC_PART_PRIME},
    {OSSL_PKEY_PARAM_RSA_EXPONENT, PC_PART_CRT_EXPONENT},
    {OSSL_PKEY_PARAM_RSA_COEFFICIENT, PC_PART_CRT_COEFFICIENT},
    {OSSL_PKEY_PARAM_RSA_D, PC_PART_EXPONENT},
    {OSSL_PKEY_PARAM_PRIV_KEY, PC_PART_SCALAR},
};

static struct pattern *patterns; /* sorted */
static size_t pattern_count;
/* Spares nearly every position the binary search. */
static uint8_t filter[(1 << FILTER_BITS) / 8];

static size_t hash(const unsigned char *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof word);
    return word * 0x9e3779b97f4a7c15 >> (64 - FILTER_BITS);
}

static int compare(const void *left, const void *right)
{
    return memcmp(left, right, PC_PATTERN_SIZE);
}

static bool is_distinctive(const unsigned char *bytes)
{
    size_t distinct = 0;

    for (size_t i = 0; i < PC_PATTERN_SIZE; i++)
        distinct += memchr(bytes, bytes[i], i) == NULL;
    return distinct >= MIN_DISTINCT_BYTES;
}

static void add_runs(const unsigned char *bytes, size_t size, enum pc_key_part part,
                     enum pc_key_form form)
{
    patterns = pc_resize(patterns, pattern_count + size + 1, sizeof *patterns);
    for (; size >= PC_PATTERN_SIZE; bytes++, size--) {
        if (!is_distinctive(bytes))
            continue;
        patterns[pattern_count] = (struct pattern){.part = part, .form = form};
        memcpy(patterns[pattern_count++].bytes, bytes, PC_PATTERN_SIZE);
        filter[hash(bytes) / 8] |= 1 << hash(bytes) % 8;
    }
}

/* Whole groups of three, from each start: so no character depends on what is around the secret. */
static void add_pem(const unsigned char *bytes, size_t size, enum pc_key_part part)
{
    unsigned char text[2 * MAX_NUMBER_SIZE];

    for (size_t skip = 0; skip < 3; skip++) {
        int length = EVP_EncodeBlock(text, bytes + skip, (int)((size - skip) / 3 * 3));
        add_runs(text, (size_t)length, part, PC_FORM_PEM);
    }
}

/* DER holds the plain bytes, so what marks it out is the header before them. */
static void add_der(const unsigned char *bytes, size_t size, enum pc_key_part part, int tag)
{
    unsigned char start[MAX_HEADER_SIZE + PC_PATTERN_SIZE];
    unsigned char *next = start;
    bool needs_zero = tag == V_ASN1_INTEGER && bytes[0] >= 0x80;

    ASN1_put_object(&next, 0, (int)size + needs_zero, tag, V_ASN1_UNIVERSAL);
    if (needs_zero)
        *next++ = 0;
    memcpy(next, bytes, PC_PATTERN_SIZE);
    add_runs(start, PC_PATTERN_SIZE, part, PC_FORM_DER);
}

static void add_forms(const unsigned char *bytes, size_t size, enum pc_key_part part, int tag)
{
    unsigned char reversed[MAX_NUMBER_SIZE];
    bool is_number = part != PC_PART_SEED;

    if (size < PC_PATTERN_SIZE || size > MAX_NUMBER_SIZE)
        return;
    for (size_t i = 0; i < size; i++)
        reversed[i] = bytes[size - 1 - i];
    add_runs(bytes, size, part, is_number ? PC_FORM_BIG_ENDIAN : PC_FORM_RAW);
    add_runs(reversed, size, part, is_number ? PC_FORM_LITTLE_ENDIAN : PC_FORM_REVERSED);
    add_der(bytes, size, part, tag);
    add_pem(bytes, size, part);
}

/* An EC scalar is stored at the width of its curve, and every other number at its own. */
static void add_number(const EVP_PKEY *key, const OSSL_PARAM *param, enum pc_key_part part)
{
    unsigned char bytes[MAX_NUMBER_SIZE];
    bool is_ec = EVP_PKEY_is_a(key, "EC") || EVP_PKEY_is_a(key, "SM2");
    BIGNUM *number = NULL;

    if (!OSSL_PARAM_get_BN(param, &number))
        errx(PC_EXIT_NO_VERDICT, "cannot take the key apart");
    int size = is_ec ? (EVP_PKEY_get_bits(key) + 7) / 8 : BN_num_bytes(number);
    if (size > MAX_NUMBER_SIZE || BN_bn2binpad(number, bytes, size) < 0)
        errx(PC_EXIT_NO_VERDICT, "the key is larger than the limit of %d bits",
             8 * MAX_NUMBER_SIZE);
    add_forms(bytes, (size_t)size, part, is_ec ? V_ASN1_OCTET_STRING : V_ASN1_INTEGER);
    BN_clear_free(number);
}

/* EdDSA signs with a hash of its seed (RFC 8032), which is as good as the key. */
static void add_seed(const EVP_PKEY *key, const OSSL_PARAM *param)
{
    unsigned char expanded[2 * 57];
    bool is_ed448 = EVP_PKEY_is_a(key, "ED448");
    size_t size = 2 * param->data_size;

    add_forms(param->data, param->data_size, PC_PART_SEED, V_ASN1_OCTET_STRING);
    if (!is_ed448 && !EVP_PKEY_is_a(key, "ED25519"))
        return;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (context == NULL || !EVP_DigestInit(context, is_ed448 ? EVP_shake256() : EVP_sha512()) ||
        !EVP_DigestUpdate(context, param->data, param->data_size) ||
        !(is_ed448 ? EVP_DigestFinalXOF(context, expanded, size)
                   : EVP_DigestFinal(context, expanded, NULL)))
        errx(PC_EXIT_NO_VERDICT, "cannot expand the key");
    add_runs(expanded, size, PC_PART_EXPANDED_SEED, PC_FORM_RAW);
    EVP_MD_CTX_free(context);
}

/* These keys have public parts among their private bytes (FIPS 203 to 205), which are left out. */
static bool add_post_quantum(const EVP_PKEY *key, const OSSL_PARAM *param)
{
    const char *type = EVP_PKEY_get0_type_name(key);
    const unsigned char *bytes = param->data;

    if (strncmp(type, "SLH-DSA", strlen("SLH-DSA")) == 0 &&
        strcmp(param->key, OSSL_PKEY_PARAM_PRIV_KEY) == 0) {
        add_forms(bytes, param->data_size / 2, PC_PART_SEED, V_ASN1_OCTET_STRING);
        return true;
    }
    if (strncmp(type, "ML-", strlen("ML-")) != 0)
        return false;
    if (strcmp(param->key, "seed") == 0)
        add_forms(bytes, param->data_size, PC_PART_SEED, V_ASN1_OCTET_STRING);
    if (strcmp(param->key, OSSL_PKEY_PARAM_PRIV_KEY) != 0)
        return true;
    /* Each has a secret of 32 bytes, and a secret vector of at least 384. */
    bool is_kem = strncmp(type, "ML-KEM", strlen("ML-KEM")) == 0;
    add_forms(is_kem ? bytes + param->data_size - 32 : bytes + 32, 32, PC_PART_SEED,
              V_ASN1_OCTET_STRING);
    add_forms(is_kem ? bytes : bytes + 128, 384, PC_PART_SEED, V_ASN1_OCTET_STRING);
    return true;
}

static void add_if_private(const EVP_PKEY *key, const OSSL_PARAM *param)
{
    if (add_post_quantum(key, param))
        return;
    for (size_t i = 0; i < PC_COUNT(private_params); i++) {
        size_t size = strlen(private_params[i].prefix);
        if (strncmp(param->key, private_params[i].prefix, size) != 0 ||
            param->key[size + strspn(param->key + size, "0123456789")] != '\0')
            continue;
        if (param->data_type == OSSL_PARAM_OCTET_STRING)
            add_seed(key, param);
        else
            add_number(key, param, private_params[i].part);
    }
}

void pc_make_patterns(const EVP_PKEY *key)
{
    OSSL_PARAM *params = NULL;

    if (!EVP_PKEY_todata(key, EVP_PKEY_KEYPAIR, &params))
        errx(PC_EXIT_NO_VERDICT, "cannot take the key apart");
    for (const OSSL_PARAM *param = params; param->key != NULL; param++)
        add_if_private(key, param);
    OSSL_PARAM_free(params);
    if (pattern_count == 0)
        errx(PC_EXIT_NO_VERDICT, "the key is too short or too regular to tell from other data");
    qsort(patterns, pattern_count, sizeof *patterns, compare);
}

void pc_find_patterns(const struct pc_memory_piece *piece)
{
    struct pc_searched_process *process = piece->process;
    const unsigned char *bytes = piece->bytes;

    for (size_t size = piece->size; size >= PC_PATTERN_SIZE; bytes++, size--) {
        size_t bit = hash(bytes);
        if ((filter[bit / 8] >> bit % 8 & 1) == 0)
            continue;
        const struct pattern *pattern =
            bsearch(bytes, patterns, pattern_count, sizeof *patterns, compare);
        if (pattern == NULL)
            continue;
        if (process->matches == NULL)
            process->matches = pc_map(sizeof *process->matches, MAP_PRIVATE);
        process->matches->has[pattern->part][pattern->form] = true;
    }
}
