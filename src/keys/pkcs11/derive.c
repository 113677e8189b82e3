/* Derives a shared secret. It is an object of the session, which the program can read. */
#include "base/macros.h"
#include "keys/pkcs11/lock.h"
#include "keys/pkcs11/sessions.h"
#include "keys/pkcs11/use.h"

#include <openssl/asn1.h>
#include <string.h>

#define SECRET_MAX    128
#define PEER_MAX      256
#define NAME_SIZE_MAX 4096

/* The secret is in the program, so a template that wants it sensitive is refused. */
static const struct flag {
    CK_ATTRIBUTE_TYPE type;
    bool usual;
    bool is_fixed;
} flags[] = {
    {CKA_TOKEN, false, true},
    {CKA_SENSITIVE, false, true},
    {CKA_EXTRACTABLE, true, true},
    {CKA_LOCAL, false, true},
    {CKA_ALWAYS_SENSITIVE, false, true},
    {CKA_NEVER_EXTRACTABLE, false, true},
    {CKA_DESTROYABLE, true, true},
    {CKA_PRIVATE, false, false},
    {CKA_MODIFIABLE, false, false},
    {CKA_COPYABLE, false, false},
    {CKA_ENCRYPT, false, false},
    {CKA_DECRYPT, false, false},
    {CKA_SIGN, false, false},
    {CKA_VERIFY, false, false},
    {CKA_WRAP, false, false},
    {CKA_UNWRAP, false, false},
    {CKA_DERIVE, false, false},
};

static CK_RV check_attribute(const CK_ATTRIBUTE *attribute)
{
    CK_ULONG number;

    for (size_t i = 0; i < PC_COUNT(flags); i++) {
        if (flags[i].type != attribute->type)
            continue;
        if (attribute->ulValueLen != sizeof(CK_BBOOL))
            return CKR_ATTRIBUTE_VALUE_INVALID;
        if (!flags[i].is_fixed || (*(CK_BBOOL *)attribute->pValue != CK_FALSE) == flags[i].usual)
            return CKR_OK;
        return attribute->type == CKA_TOKEN ? CKR_TOKEN_WRITE_PROTECTED : CKR_TEMPLATE_INCONSISTENT;
    }
    if (attribute->type == CKA_LABEL || attribute->type == CKA_ID)
        return attribute->ulValueLen <= NAME_SIZE_MAX ? CKR_OK : CKR_ATTRIBUTE_VALUE_INVALID;
    if (attribute->type != CKA_CLASS && attribute->type != CKA_KEY_TYPE &&
        attribute->type != CKA_VALUE_LEN)
        return CKR_ATTRIBUTE_TYPE_INVALID;
    if (attribute->ulValueLen != sizeof number)
        return CKR_ATTRIBUTE_VALUE_INVALID;
    memcpy(&number, attribute->pValue, sizeof number);
    return attribute->type != CKA_CLASS || number == CKO_SECRET_KEY ? CKR_OK
                                                                    : CKR_TEMPLATE_INCONSISTENT;
}

/* Programs send a bare point, or one in an OCTET STRING. Both start with 4, so the size tells. */
static struct pc_span unwrap_peer(struct pc_span peer, const struct pc_key_description *key)
{
    const unsigned char *bytes = peer.data;
    const size_t sizes[] = {key->public_value.size, key->public_value.size / 2 + 1};

    for (size_t i = 0; i < (key->type == PC_KEY_EC ? 2 : 1); i++) {
        size_t header = sizes[i] < 0x80 ? 2 : 3;

        if (peer.size == header + sizes[i] && bytes[0] == V_ASN1_OCTET_STRING &&
            bytes[header - 1] == sizes[i] && (header == 2 || bytes[1] == 0x81))
            return (struct pc_span){bytes + header, sizes[i]};
    }
    return peer;
}

static CK_RV read_peer(const CK_MECHANISM *asked, const struct pc_token_key *key,
                       struct pc_span *peer)
{
    const CK_ECDH1_DERIVE_PARAMS *given = asked->pParameter;

    if (given == NULL || asked->ulParameterLen != sizeof *given || given->kdf != CKD_NULL ||
        given->ulSharedDataLen != 0 || given->pPublicData == NULL ||
        given->ulPublicDataLen > PEER_MAX)
        return CKR_MECHANISM_PARAM_INVALID;
    *peer = unwrap_peer((struct pc_span){given->pPublicData, given->ulPublicDataLen},
                        pc_key_describe(key->key));
    return CKR_OK;
}

static CK_RV add_secret(CK_SESSION_HANDLE session, struct pc_span secret,
                        const CK_ATTRIBUTE *template, size_t count, CK_OBJECT_HANDLE *handle)
{
    const CK_ATTRIBUTE *asked_size = pc_attribute_find(template, count, CKA_VALUE_LEN);
    CK_ULONG size = 0;

    if (asked_size != NULL)
        memcpy(&size, asked_size->pValue, sizeof size);
    if (size > secret.size)
        return CKR_TEMPLATE_INCONSISTENT;
    size = size != 0 ? size : secret.size;
    struct pc_token_object *object = pc_object_start(CKO_SECRET_KEY, "");
    if (object != NULL)
        object->session = session;
    pc_object_set_number(object, CKA_KEY_TYPE, CKK_GENERIC_SECRET);
    for (size_t i = 0; i < PC_COUNT(flags); i++)
        pc_object_set_flag(object, flags[i].type, flags[i].usual);
    for (size_t i = 0; i < count; i++)
        pc_object_set(object, template[i].type,
                      (struct pc_span){template[i].pValue, template[i].ulValueLen});
    /* The standard shortens a secret at its leading end. */
    pc_object_set(object, CKA_VALUE,
                  (struct pc_span){(const unsigned char *)secret.data + secret.size - size, size});
    pc_object_set_number(object, CKA_VALUE_LEN, size);
    *handle = pc_object_add(object);
    return *handle != CK_INVALID_HANDLE ? CKR_OK : CKR_DEVICE_MEMORY;
}

static CK_RV derive(CK_SESSION_HANDLE session, const CK_MECHANISM *asked, CK_OBJECT_HANDLE base,
                    const CK_ATTRIBUTE *template, size_t count, CK_OBJECT_HANDLE *handle)
{
    const struct pc_mechanism *mechanism;
    const struct pc_token_key *key;
    unsigned char secret[SECRET_MAX];
    size_t size = sizeof secret;
    struct pc_key_job job = {.output = secret, .size = &size};

    if (handle == NULL || !pc_template_is_valid(template, count))
        return CKR_ARGUMENTS_BAD;
    CK_RV result = pc_token_key_choose(asked, CKF_DERIVE, base, &mechanism, &key);
    for (size_t i = 0; result == CKR_OK && i < count; i++)
        result = check_attribute(&template[i]);
    if (result == CKR_OK)
        result = read_peer(asked, key, &job.input);
    if (result == CKR_OK)
        result = pc_token_key_use(key, PC_DERIVE, &job, CKR_MECHANISM_PARAM_INVALID);
    if (result == CKR_OK && pc_session_find(session) == NULL)
        result = CKR_SESSION_CLOSED;
    if (result == CKR_OK)
        result = add_secret(session, (struct pc_span){secret, size}, template, count, handle);
    explicit_bzero(secret, sizeof secret);
    return result;
}

CK_RV C_DeriveKey(CK_SESSION_HANDLE session, CK_MECHANISM *mechanism, CK_OBJECT_HANDLE base,
                  CK_ATTRIBUTE *template, CK_ULONG count, CK_OBJECT_HANDLE *handle)
{
    CK_RV result = pc_session_enter(session, &(struct pc_token_session *){NULL});

    if (result != CKR_OK)
        return result;
    return pc_module_leave(derive(session, mechanism, base, template, count, handle));
}
