#include "status/keys.h"

#include "base/deadline.h"
#include "common/memory.h"
#include "common/strings.h"
#include "keys/names.h"

#include <limits.h>
#include <openssl/ec.h>
#include <openssl/x509v3.h>
#include <string.h>

#define MAX_NAME_SIZE 253 /* of a host */
#define OTHER_VERSION "it uses another version of privcall; restart it"

struct pc_inventory pc_seen;

bool pc_is_too_late(uint64_t deadline_ns)
{
    if (pc_now_ns() <= deadline_ns)
        return false;
    pc_seen.gap = "the time ran out; raise --time-limit";
    return true;
}

static void *copy(const void *bytes, size_t size)
{
    return memcpy(pc_resize(NULL, size + 1, 1), bytes, size);
}

static const char *name_kind(int algorithm, int curve, struct pc_span public_value)
{
    if (algorithm == EVP_PKEY_RSA)
        return public_value.size != 0 ? pc_format("RSA-%zu", 8 * public_value.size) : "RSA";
    if (algorithm == EVP_PKEY_EC && curve == NID_undef)
        return "EC";
    if (algorithm == EVP_PKEY_EC)
        return EC_curve_nid2nist(curve) != NULL ? EC_curve_nid2nist(curve) : OBJ_nid2sn(curve);
    if (algorithm == EVP_PKEY_ED25519 || algorithm == EVP_PKEY_ED448)
        return algorithm == EVP_PKEY_ED25519 ? "Ed25519" : "Ed448";
    return algorithm > 0 ? OBJ_nid2ln(algorithm) : "private";
}

struct pc_seen_key *pc_see_key(int algorithm, int curve, struct pc_span public_value)
{
    struct pc_seen_key **place = &pc_seen.keys;
    size_t size = public_value.size;

    for (struct pc_seen_key *key; (key = *place) != NULL; place = &key->next) {
        if (key->public_value.size != size ||
            (size != 0 ? memcmp(key->public_value.data, public_value.data, size) != 0
                       : key->algorithm != algorithm))
            continue;
        if (key->curve == NID_undef && curve != NID_undef) {
            key->curve = curve;
            key->kind = name_kind(algorithm, curve, public_value);
        }
        return key;
    }
    const struct pc_seen_key key = {
        .algorithm = algorithm,
        .curve = curve,
        .public_value = {size != 0 ? copy(public_value.data, size) : NULL, size},
        .kind = name_kind(algorithm, curve, public_value),
    };
    return *place = copy(&key, sizeof key);
}

/* A certificate may compress its point, and the vault never does. */
static struct pc_seen_key *see_point(const EVP_PKEY *public_half, struct pc_span encoded)
{
    unsigned char whole[PC_PUBLIC_MAX];
    char name[64] = "";

    (void)EVP_PKEY_get_group_name(public_half, name, sizeof name, NULL);
    EC_GROUP *group = EC_GROUP_new_by_curve_name(OBJ_sn2nid(name));
    EC_POINT *point = group != NULL ? EC_POINT_new(group) : NULL;
    if (point != NULL && EC_POINT_oct2point(group, point, encoded.data, encoded.size, NULL))
        encoded =
            (struct pc_span){whole, EC_POINT_point2oct(group, point, POINT_CONVERSION_UNCOMPRESSED,
                                                       whole, sizeof whole, NULL)};
    EC_POINT_free(point);
    EC_GROUP_free(group);
    return pc_see_key(EVP_PKEY_EC, OBJ_sn2nid(name), encoded);
}

static struct pc_seen_key *see_public_half(const X509 *certificate)
{
    const EVP_PKEY *public_half = X509_get0_pubkey(certificate);
    unsigned char bytes[PC_PUBLIC_MAX];
    const unsigned char *encoded = NULL;
    ASN1_OBJECT *algorithm = NULL;
    BIGNUM *modulus = NULL;
    int size = 0;

    X509_PUBKEY_get0_param(&algorithm, &encoded, &size, NULL, X509_get_X509_PUBKEY(certificate));
    if (public_half != NULL &&
        (EVP_PKEY_is_a(public_half, "EC") || EVP_PKEY_is_a(public_half, "SM2")))
        return see_point(public_half, (struct pc_span){encoded, (size_t)size});
    if (public_half == NULL || !EVP_PKEY_get_bn_param(public_half, OSSL_PKEY_PARAM_RSA_N, &modulus))
        return pc_see_key(OBJ_obj2nid(algorithm), 0, (struct pc_span){encoded, (size_t)size});
    size = BN_num_bytes(modulus) <= PC_PUBLIC_MAX ? BN_bn2bin(modulus, bytes) : 0;
    BN_free(modulus);
    return pc_see_key(EVP_PKEY_RSA, 0, (struct pc_span){bytes, (size_t)size});
}

static const char *text_of(const ASN1_STRING *string)
{
    unsigned char *text = NULL;

    if (ASN1_STRING_to_UTF8(&text, string) <= 0)
        return NULL;
    const char *result = pc_format("%.*s", MAX_NAME_SIZE, text);
    OPENSSL_free(text);
    return result;
}

static const char *first_host_name(const X509 *certificate)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    const char *name = NULL;

    for (int i = 0; name == NULL && i < sk_GENERAL_NAME_num(names); i++)
        if (sk_GENERAL_NAME_value(names, i)->type == GEN_DNS)
            name = text_of(sk_GENERAL_NAME_value(names, i)->d.dNSName);
    GENERAL_NAMES_free(names);
    return name;
}

static const char *common_name(const X509 *certificate)
{
    const X509_NAME *subject = X509_get_subject_name(certificate);
    int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);

    return index >= 0 ? text_of(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)))
                      : NULL;
}

/* A server's own certificate may call itself an authority's, as `openssl req -x509` has it. */
struct pc_seen_key *pc_see_certificate(X509 *certificate)
{
    struct pc_seen_key *key = see_public_half(certificate);
    const char *host = first_host_name(certificate);
    bool is_authority = host == NULL && (X509_get_extension_flags(certificate) & EXFLAG_KUSAGE) &&
                        (X509_get_key_usage(certificate) & KU_KEY_CERT_SIGN);

    if (key->name == NULL || (key->is_authority && !is_authority)) {
        key->name = host != NULL ? host : common_name(certificate);
        key->is_authority = is_authority;
    }
    return key;
}

static struct pc_seen_key *see_recorded_key(const struct pc_key_record *record)
{
    char curve[sizeof record->curve + 1] = "";
    const char *type = record->type < PC_KEY_TYPE_COUNT ? pc_key_type_names[record->type] : "";
    int algorithm = pc_key_is_rsa(record->type)      ? EVP_PKEY_RSA
                    : pc_key_has_curve(record->type) ? EVP_PKEY_EC
                                                     : OBJ_txt2nid(type);

    memcpy(curve, record->curve, sizeof record->curve);
    return pc_see_key(algorithm, OBJ_sn2nid(curve),
                      (struct pc_span){record->bytes + record->path_size, record->public_size});
}

static struct pc_seen_link *see_link(const struct pc_key_record *record)
{
    struct pc_seen_link **place = &pc_seen.links;
    struct pc_seen_link new = {
        .key = see_recorded_key(record),
        .is_service = record->kind == PC_RECORD_SERVICE_LINK,
        .path = (const char *)record->bytes,
        .service_user = record->service_user,
    };

    memcpy(new.id, record->link_id, sizeof new.id);
    for (struct pc_seen_link *link; (link = *place) != NULL; place = &link->next)
        if (link->key == new.key && memcmp(link->id, new.id, sizeof new.id) == 0 &&
            strcmp(link->path, new.path) == 0)
            return link;
    new.path = copy(new.path, record->path_size);
    new.key->is_linked = true;
    return *place = copy(&new, sizeof new);
}

bool pc_see_record(const struct pc_key_record *record, size_t room, pid_t pid)
{
    if (record->version != PC_RECORD_VERSION) {
        pc_seen.gap = OTHER_VERSION;
        return false;
    }
    if (record->kind == PC_RECORD_PLAIN_KEY && pc_seen.plain_reader == 0)
        pc_seen.plain_reader = pid;
    if (record->kind > PC_RECORD_SERVICE_LINK || record->path_size - 1 >= PATH_MAX ||
        record->public_size - 1 >= PC_PUBLIC_MAX ||
        sizeof *record + record->path_size + record->public_size > room ||
        record->bytes[record->path_size - 1] != '\0')
        return false;
    struct pc_seen_link *link = see_link(record);
    link->uses += record->uses;
    pc_pids_add(&link->processes, pid);
    if (record->is_lost != 0)
        link->fault = PC_KEY_LOST;
    return true;
}

void pc_see_session_record(const struct pc_session_record *record, pid_t pid)
{
    if (record->version != PC_SESSION_RECORD_VERSION) {
        pc_seen.gap = OTHER_VERSION;
        return;
    }
    struct pc_seen_sessions *seen = pc_resize(NULL, 1, sizeof *seen);
    *seen = (struct pc_seen_sessions){.next = pc_seen.sessions, .pid = pid};
    memcpy(&seen->record, record, sizeof *record);
    seen->record.backend[sizeof record->backend - 1] = '\0';
    seen->record.cause[sizeof record->cause - 1] = '\0';
    pc_seen.sessions = seen;
    pc_seen.wants_sessions = true;
}

bool pc_has_used_a_link(void)
{
    const struct pc_seen_link *link = pc_seen.links;

    while (link != NULL && link->uses == 0)
        link = link->next;
    return link != NULL;
}

/* The start may have been overwritten, so this goes by the last two fields: an id and a token. */
bool pc_ends_as_service_link(const unsigned char *start, const unsigned char *end)
{
    enum {
        TAIL_SIZE = 2 + PC_LINK_ID_SIZE + 2 + PC_LINK_TOKEN_SIZE,
        GROUPS = (TAIL_SIZE + 2) / 3
    };
    unsigned char letters[4 * GROUPS], bytes[3 * GROUPS];
    size_t missing = sizeof letters;

    while (end > start && missing > 0)
        if (*--end > ' ')
            letters[--missing] = *end;
    if (missing > 0 || EVP_DecodeBlock(bytes, letters, sizeof letters) < 0)
        return false;
    size_t padding = (letters[sizeof letters - 1] == '=') + (letters[sizeof letters - 2] == '=');
    const unsigned char *id = bytes + sizeof bytes - padding - TAIL_SIZE;
    const unsigned char *token = id + 2 + PC_LINK_ID_SIZE;
    return id[0] == V_ASN1_OCTET_STRING && id[1] == PC_LINK_ID_SIZE &&
           token[0] == V_ASN1_OCTET_STRING && token[1] == PC_LINK_TOKEN_SIZE;
}
