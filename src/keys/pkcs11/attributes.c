/*
 * The attributes of a private key, its public key and its certificates. No EVP_PKEY is made for
 * them, since that fails in a program that has made an ENGINE the default.
 */
#include "keys/pkcs11/attributes.h"

#include "base/macros.h"
#include "keys/pkcs11/library.h"
#include "keys/pkcs11/mechanisms.h"

#include <limits.h>
#include <openssl/ec.h>
#include <stdio.h>
#include <string.h>

#define NO_ROOM "out of memory, or the token has its limit of 65,536 objects"

/* PKCS#11 2.40 has no name for the types that are missing here. */
static const struct kind {
    enum pc_key_type type;
    CK_KEY_TYPE key_type;
    int curve;
} kinds[] = {
    {PC_KEY_RSA, CKK_RSA, NID_undef},
    {PC_KEY_RSA_PSS, CKK_RSA, NID_undef},
    {PC_KEY_EC, CKK_EC, NID_undef},
    {PC_KEY_ED25519, CKK_EC_EDWARDS, NID_ED25519},
    {PC_KEY_ED448, CKK_EC_EDWARDS, NID_ED448},
    {PC_KEY_X25519, CKK_EC_MONTGOMERY, NID_X25519},
    {PC_KEY_X448, CKK_EC_MONTGOMERY, NID_X448},
};

/* Takes over what an i2d function gave. */
static void set_der(struct pc_token_object *object, CK_ATTRIBUTE_TYPE type, unsigned char **der,
                    int size)
{
    if (size > 0)
        pc_object_set(object, type, (struct pc_span){*der, (size_t)size});
    else if (object != NULL)
        object->lacks_memory = true;
    OPENSSL_free(*der);
    *der = NULL;
}

static bool add(struct pc_token_object *object, const void *source)
{
    if (object != NULL)
        object->source = source;
    return pc_object_add(object) != CK_INVALID_HANDLE;
}

static struct pc_token_object *describe_certificate(const char *name, const X509 *certificate)
{
    struct pc_token_object *object = pc_object_start(CKO_CERTIFICATE, name);
    const ASN1_INTEGER *serial = X509_get0_serialNumber(certificate);
    unsigned char *der = NULL;

    pc_object_set_number(object, CKA_CERTIFICATE_TYPE, CKC_X_509);
    pc_object_set_number(object, CKA_CERTIFICATE_CATEGORY, 0);
    pc_object_set_flag(object, CKA_TRUSTED, false);
    set_der(object, CKA_VALUE, &der, i2d_X509(certificate, &der));
    set_der(object, CKA_SUBJECT, &der, i2d_X509_NAME(X509_get_subject_name(certificate), &der));
    set_der(object, CKA_ISSUER, &der, i2d_X509_NAME(X509_get_issuer_name(certificate), &der));
    set_der(object, CKA_SERIAL_NUMBER, &der, i2d_ASN1_INTEGER(serial, &der));
    return object;
}

/* Java and GnuTLS take any certificate with the key's ID for its own, so the rest are NAME/1 on. */
const char *pc_add_certificates(const char *name, const struct pc_bundle *bundle,
                                const void *source)
{
    char numbered[NAME_MAX + 32];

    for (size_t i = 0; i < bundle->certificate_count; i++) {
        (void)snprintf(numbered, sizeof numbered, "%s/%zu", name, i);
        if (!add(describe_certificate(i == 0 ? name : numbered, bundle->certificates[i]), source))
            return NO_ROOM;
    }
    return NULL;
}

static int curve_of(const struct kind *kind, const struct pc_key_description *key)
{
    return kind->type == PC_KEY_EC ? OBJ_sn2nid(key->settings.words[PC_WORD_CURVE]) : kind->curve;
}

static void set_point(struct pc_token_object *object, const struct kind *kind,
                      const struct pc_key_description *key)
{
    ASN1_OCTET_STRING *point = ASN1_OCTET_STRING_new();
    bool has_point = point != NULL && ASN1_OCTET_STRING_set(point, key->public_value.data,
                                                            (int)key->public_value.size);
    unsigned char *der = NULL;

    set_der(object, CKA_EC_PARAMS, &der, i2d_ASN1_OBJECT(OBJ_nid2obj(curve_of(kind, key)), &der));
    set_der(object, CKA_EC_POINT, &der, has_point ? i2d_ASN1_OCTET_STRING(point, &der) : 0);
    ASN1_OCTET_STRING_free(point);
}

/* Gives the flags of all the mechanisms that take the key. */
static CK_FLAGS set_mechanisms(struct pc_token_object *object, enum pc_key_type type)
{
    CK_MECHANISM_TYPE list[PC_MECHANISM_COUNT];
    CK_FLAGS flags = 0;
    size_t count = 0;

    for (size_t i = 0; i < PC_MECHANISM_COUNT; i++) {
        if (pc_mechanism_takes(&pc_mechanisms[i], type)) {
            list[count++] = pc_mechanisms[i].type;
            flags |= pc_mechanisms[i].flags;
        }
    }
    pc_object_set(object, CKA_ALLOWED_MECHANISMS, (struct pc_span){list, count * sizeof *list});
    pc_object_set_flag(object, CKA_DERIVE, (flags & CKF_DERIVE) != 0);
    return flags;
}

static size_t count_bits(struct pc_span number)
{
    return 8 * (number.size - 1) + (size_t)BN_num_bits_word(*(const unsigned char *)number.data);
}

/* The private key has the public numbers too, since many programs read them from there. */
static void set_public_half(struct pc_token_object *object, const struct kind *kind,
                            const struct pc_key_description *key)
{
    pc_object_set_number(object, CKA_KEY_TYPE, kind->key_type);
    pc_object_set_number(object, CKA_KEY_GEN_MECHANISM, CK_UNAVAILABLE_INFORMATION);
    pc_object_set_flag(object, CKA_LOCAL, false);
    pc_object_set(object, CKA_SUBJECT, (struct pc_span){0});
    pc_object_set(object, CKA_PUBLIC_KEY_INFO, (struct pc_span){0});
    if (kind->key_type != CKK_RSA) {
        set_point(object, kind, key);
        return;
    }
    pc_object_set(object, CKA_MODULUS, key->public_value);
    pc_object_set(object, CKA_PUBLIC_EXPONENT, key->exponent);
    pc_object_set_number(object, CKA_MODULUS_BITS, count_bits(key->public_value));
}

static void clear_flags(struct pc_token_object *object, const CK_ATTRIBUTE_TYPE *types,
                        size_t count)
{
    for (size_t i = 0; i < count; i++)
        pc_object_set_flag(object, types[i], false);
}

static struct pc_token_object *describe_public_key(const char *name, enum pc_key_type type)
{
    static const CK_ATTRIBUTE_TYPE lacks[] = {CKA_VERIFY_RECOVER, CKA_WRAP, CKA_TRUSTED};
    struct pc_token_object *object = pc_object_start(CKO_PUBLIC_KEY, name);
    CK_FLAGS flags = set_mechanisms(object, type);

    clear_flags(object, lacks, PC_COUNT(lacks));
    pc_object_set_flag(object, CKA_VERIFY, (flags & CKF_SIGN) != 0);
    pc_object_set_flag(object, CKA_ENCRYPT, (flags & CKF_DECRYPT) != 0);
    return object;
}

/* The key came from a file, so it was not always sensitive, and was once extractable. */
static struct pc_token_object *describe_private_key(const char *name,
                                                    const struct pc_token_key *key)
{
    static const CK_ATTRIBUTE_TYPE lacks[] = {
        CKA_SIGN_RECOVER,        CKA_UNWRAP,
        CKA_EXTRACTABLE,         CKA_ALWAYS_SENSITIVE,
        CKA_NEVER_EXTRACTABLE,   CKA_WRAP_WITH_TRUSTED,
        CKA_ALWAYS_AUTHENTICATE,
    };
    struct pc_token_object *object = pc_object_start(CKO_PRIVATE_KEY, name);
    CK_FLAGS flags = set_mechanisms(object, pc_key_describe(key->key)->type);

    clear_flags(object, lacks, PC_COUNT(lacks));
    pc_object_set_flag(object, CKA_SENSITIVE, true);
    pc_object_set_flag(object, CKA_SIGN, (flags & CKF_SIGN) != 0);
    pc_object_set_flag(object, CKA_DECRYPT, (flags & CKF_DECRYPT) != 0);
    if (object != NULL)
        object->key = key;
    return object;
}

/* Gives 0 if the program's libcrypto lacks the curve. */
static size_t result_size_of(const struct kind *kind, const struct pc_key_description *key)
{
    if (kind->type != PC_KEY_EC)
        return (kind->key_type == CKK_EC_EDWARDS ? 2 : 1) * key->public_value.size;
    EC_GROUP *group = EC_GROUP_new_by_curve_name_ex(pc_module_library(), NULL, curve_of(kind, key));
    size_t order_bits = group != NULL ? (size_t)EC_GROUP_order_bits(group) : 0;

    EC_GROUP_free(group);
    return 2 * ((order_bits + 7) / 8);
}

/* This only notices a stale certificate. Of a point it takes x, since it may be compressed. */
static bool is_certificate_for(const X509 *certificate, const struct pc_key_description *key)
{
    const unsigned char *certified;
    struct pc_span own = key->public_value;
    int size;

    if (key->type == PC_KEY_EC)
        own = (struct pc_span){(const unsigned char *)own.data + 1, own.size / 2};
    return X509_PUBKEY_get0_param(NULL, &certified, &size, NULL,
                                  X509_get_X509_PUBKEY(certificate)) &&
           memmem(certified, (size_t)size, own.data, own.size) != NULL;
}

static const char *add_halves(const char *name, const struct kind *kind,
                              const struct pc_token_key *key, const void *source)
{
    struct pc_token_object *object = describe_private_key(name, key);

    set_public_half(object, kind, pc_key_describe(key->key));
    if (!add(object, source))
        return NO_ROOM;
    struct pc_token_object *private_key = object;
    object = describe_public_key(name, kind->type);
    set_public_half(object, kind, pc_key_describe(key->key));
    if (add(object, source))
        return NULL;
    pc_object_destroy(private_key);
    return NO_ROOM;
}

const char *pc_add_key_pair(const char *name, struct pc_token_key *key, const X509 *certificate,
                            const void *source)
{
    const struct pc_key_description *description = pc_key_describe(key->key);
    const struct kind *kind = kinds;

    while (kind->type != description->type)
        if (++kind == kinds + PC_COUNT(kinds))
            return "the PKCS#11 module does not offer this type of key; use the OpenSSL provider";
    key->result_size = result_size_of(kind, description);
    if (key->result_size == 0)
        return "the program's libcrypto lacks this key's curve";
    if (certificate != NULL && !is_certificate_for(certificate, description))
        return "its certificate is for another key; write the file again";
    return add_halves(name, kind, key, source);
}
