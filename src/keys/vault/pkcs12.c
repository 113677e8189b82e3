/*
 * A file is a list of safes, which hold bags, and either may be encrypted (RFC 7292). We look only
 * for the key. PKCS12_parse would decrypt the certificates too, which older programs encrypt with
 * RC2, a cipher that the vault lacks. The file's MAC goes unchecked: the key is guarded as well as
 * one in PKCS#8, which has none.
 */
#include "keys/vault/pkcs12.h"

#include "keys/vault/pbe.h"

#include <openssl/pkcs12.h>

struct search {
    struct pc_decryption decryption;
    struct pc_der key;
};

/* A wrong passphrase sometimes gets past the padding check. */
static ASN1_VALUE *decrypt_as(const ASN1_ITEM *type, struct search *search,
                              const X509_ALGOR *scheme, const ASN1_OCTET_STRING *content,
                              enum pc_reason *reason)
{
    struct pc_der plain = {0};
    ASN1_VALUE *value = NULL;

    *reason = content != NULL ? pc_pbe_decrypt(&search->decryption, scheme, content, &plain)
                              : PC_KEY_DAMAGED;
    if (*reason == PC_KEY_OK)
        value = ASN1_item_d2i(NULL, &(const unsigned char *){plain.data}, plain.size, type);
    if (*reason == PC_KEY_OK && value == NULL)
        *reason = PC_KEY_WRONG_PASSPHRASE;
    pc_der_release(&plain);
    return value;
}

static enum pc_reason take_key(struct search *search, const PKCS8_PRIV_KEY_INFO *key)
{
    unsigned char *data = NULL;

    if (search->key.data != NULL)
        return PC_KEY_SEVERAL_KEYS;
    int size = i2d_PKCS8_PRIV_KEY_INFO(key, &data);
    return pc_der_replace(&search->key, data, size);
}

static enum pc_reason take_encrypted_key(struct search *search, const X509_SIG *envelope)
{
    const X509_ALGOR *scheme;
    const ASN1_OCTET_STRING *content;
    enum pc_reason reason;

    /* It may have a passphrase of its own. */
    if (search->key.data != NULL)
        return PC_KEY_SEVERAL_KEYS;
    X509_SIG_get0(envelope, &scheme, &content);
    PKCS8_PRIV_KEY_INFO *key = (PKCS8_PRIV_KEY_INFO *)decrypt_as(
        ASN1_ITEM_rptr(PKCS8_PRIV_KEY_INFO), search, scheme, content, &reason);
    if (key != NULL)
        reason = take_key(search, key);
    PKCS8_PRIV_KEY_INFO_free(key);
    return reason;
}

/* libcrypto's parser has limited how deeply bags are nested. */
static enum pc_reason search_bags(struct search *search, const STACK_OF(PKCS12_SAFEBAG) * bags)
{
    enum pc_reason reason = PC_KEY_OK;

    for (int i = 0; reason == PC_KEY_OK && i < sk_PKCS12_SAFEBAG_num(bags); i++) {
        const PKCS12_SAFEBAG *bag = sk_PKCS12_SAFEBAG_value(bags, i);
        int type = PKCS12_SAFEBAG_get_nid(bag);
        if (type == NID_keyBag)
            reason = take_key(search, PKCS12_SAFEBAG_get0_p8inf(bag));
        else if (type == NID_pkcs8ShroudedKeyBag)
            reason = take_encrypted_key(search, PKCS12_SAFEBAG_get0_pkcs8(bag));
        else if (type == NID_safeContentsBag)
            reason = search_bags(search, PKCS12_SAFEBAG_get0_safes(bag));
        else if (type == NID_certBag)
            search->decryption.report->has_certificate = true;
    }
    return reason;
}

static enum pc_reason search_safe(struct search *search, PKCS7 *safe)
{
    STACK_OF(PKCS12_SAFEBAG) * bags;
    enum pc_reason reason = PC_KEY_DAMAGED;

    if (safe->d.ptr == NULL)
        return reason;
    if (PKCS7_type_is_data(safe)) {
        bags = PKCS12_unpack_p7data(safe);
    } else {
        const PKCS7_ENC_CONTENT *inner = safe->d.encrypted->enc_data;
        bags = (STACK_OF(PKCS12_SAFEBAG) *)decrypt_as(ASN1_ITEM_rptr(PKCS12_SAFEBAGS), search,
                                                      inner->algorithm, inner->enc_data, &reason);
    }
    if (bags != NULL)
        reason = search_bags(search, bags);
    sk_PKCS12_SAFEBAG_pop_free(bags, PKCS12_SAFEBAG_free);
    return reason;
}

/* The key is nearly always in a plain safe, and then the encrypted ones hold certificates. */
static enum pc_reason search_safes(struct search *search, const STACK_OF(PKCS7) * safes)
{
    struct pc_key_report *report = search->decryption.report;
    enum pc_reason reason = PC_KEY_OK;

    for (int i = 0; reason == PC_KEY_OK && i < sk_PKCS7_num(safes); i++)
        if (PKCS7_type_is_data(sk_PKCS7_value(safes, i)))
            reason = search_safe(search, sk_PKCS7_value(safes, i));
    bool has_key = search->key.data != NULL;
    for (int i = 0; reason == PC_KEY_OK && i < sk_PKCS7_num(safes); i++) {
        if (!PKCS7_type_is_encrypted(sk_PKCS7_value(safes, i)))
            continue;
        if (has_key)
            report->has_certificate = true;
        else
            reason = search_safe(search, sk_PKCS7_value(safes, i));
    }
    if (reason == PC_KEY_OK && search->key.data == NULL)
        return report->has_certificate ? PC_KEY_IS_CERTIFICATE : PC_KEY_NOT_FOUND;
    return reason == PC_KEY_CIPHER_UNSUPPORTED ? PC_KEY_OLD_PKCS12 : reason;
}

static enum pc_reason search_with(struct search *search, const STACK_OF(PKCS7) * safes,
                                  struct pc_der *der)
{
    search->key = (struct pc_der){0};
    enum pc_reason reason = search_safes(search, safes);
    pc_der_release(der);
    *der = search->key;
    return reason;
}

/*
 * A file that was exported with no password is still encrypted, in either of two ways. Both tries
 * share one limit of work, and a file that has no room for the second is taken to need a password.
 */
static enum pc_reason search_without_passphrase(const STACK_OF(PKCS7) * safes, struct pc_der *der,
                                                struct pc_key_report *report)
{
    struct search search = {.decryption = {{"", 0}, .report = report}};
    enum pc_reason reason = search_with(&search, safes, der);

    if (reason != PC_KEY_WRONG_PASSPHRASE)
        return reason;
    search.decryption.passphrase.data = NULL;
    reason = search_with(&search, safes, der);
    return reason == PC_KEY_TOO_MUCH_WORK ? PC_KEY_WRONG_PASSPHRASE : reason;
}

enum pc_reason pc_pkcs12_unpack(const privcall_in *passphrase, struct pc_der *der,
                                struct pc_key_report *report)
{
    PKCS12 *file = d2i_PKCS12(NULL, &(const unsigned char *){der->data}, der->size);
    enum pc_reason reason = PC_KEY_DAMAGED;

    if (file == NULL)
        return PC_KEY_OK;
    STACK_OF(PKCS7) *safes = PKCS12_unpack_authsafes(file);
    if (safes != NULL && passphrase != NULL && passphrase->len != 0)
        reason = search_with(&(struct search){.decryption = {*passphrase, .report = report}}, safes,
                             der);
    else if (safes != NULL)
        reason = search_without_passphrase(safes, der, report);
    sk_PKCS7_pop_free(safes, PKCS7_free);
    PKCS12_free(file);
    return reason == PC_KEY_WRONG_PASSPHRASE && passphrase == NULL ? PC_KEY_NEEDS_PASSPHRASE
                                                                   : reason;
}
