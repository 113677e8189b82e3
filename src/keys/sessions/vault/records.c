/* Encrypts and decrypts records. The text is the program's, and only the key is a secret. */
#include "keys/sessions/vault/records.h"

#include "keys/sessions/vault/failure.h"
#include "keys/sessions/vault/wrap.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <stdatomic.h>
#include <string.h>

/* At about 1.3 KiB each, these fit under the usual limit on locked memory. */
#define SLOT_COUNT 1024
#define TEXT_MAX   (1U << 16)

/* Setting a key up costs more than a short record does, so the recent ones stay ready. */
struct slot {
    atomic_flag is_busy;
    bool has_key;
    struct pc_record_key key;
    unsigned char salt[PC_RECORD_SALT_SIZE];
    EVP_CIPHER_CTX *context;
};

static struct slot slots[SLOT_COUNT];
static EVP_CIPHER *ciphers[PC_RECORD_CIPHER_COUNT];

bool pc_records_start(void)
{
    static const char *const names[] = {PC_RECORD_NAME_AES_128_GCM, PC_RECORD_NAME_AES_256_GCM,
                                        PC_RECORD_NAME_CHACHA20_POLY1305};

    for (int cipher = 0; cipher < PC_RECORD_CIPHER_COUNT; cipher++)
        if ((ciphers[cipher] = EVP_CIPHER_fetch(NULL, names[cipher], NULL)) == NULL)
            return false;
    return true;
}

static bool set_key(struct slot *slot, const struct pc_record_key *key)
{
    size_t size = pc_record_key_size(key->cipher);
    privcall_in wrapped = {(const char *)key->wrapped,
                           size + (key->has_salt ? PC_RECORD_SALT_SIZE : 0)};
    /* Naming the cipher again would have libcrypto allocate its state again. */
    bool keeps_cipher = slot->has_key && slot->key.cipher == key->cipher;
    PC_PLAIN(plain);

    if (slot->context == NULL)
        slot->context = EVP_CIPHER_CTX_new();
    slot->key = *key;
    slot->has_key =
        slot->context != NULL &&
        pc_unwrap(key->has_salt ? PC_WRAP_TLS12_KEY : PC_WRAP_TLS13_KEY, wrapped, &plain) &&
        EVP_CipherInit_ex2(slot->context, keeps_cipher ? NULL : ciphers[key->cipher], plain.bytes,
                           NULL, 1, NULL);
    if (slot->has_key && key->has_salt)
        memcpy(slot->salt, plain.bytes + size, sizeof slot->salt);
    return slot->has_key;
}

/* Gives 0, PC_RECORD_FORGED, or -1. A record that is sent gets its tag. */
static int run_cipher(struct slot *slot, struct pc_tls_record *record, privcall_public_in text,
                      unsigned char *output)
{
    OSSL_PARAM tag[] = {
        OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, record->tag, sizeof record->tag),
        OSSL_PARAM_END};
    int count;

    if ((!slot->has_key || memcmp(&slot->key, &record->key, sizeof slot->key) != 0) &&
        !set_key(slot, &record->key))
        return -1;
    if (record->key.has_salt)
        memcpy(record->nonce, slot->salt, sizeof slot->salt);
    if (!EVP_CipherInit_ex2(slot->context, NULL, NULL, record->nonce, record->is_sending != 0,
                            NULL) ||
        (!record->is_sending && !EVP_CIPHER_CTX_set_params(slot->context, tag)) ||
        !EVP_CipherUpdate(slot->context, NULL, &count, record->aad, record->aad_size) ||
        !EVP_CipherUpdate(slot->context, output, &count, (const unsigned char *)text.data,
                          (int)text.len))
        return -1;
    if (!EVP_CipherFinal_ex(slot->context, output + count, &count))
        return record->is_sending ? -1 : PC_RECORD_FORGED;
    return !record->is_sending || EVP_CIPHER_CTX_get_params(slot->context, tag) ? 0 : -1;
}

/* No call waits for a slot: a copy of the vault may have one that is busy for good. */
static int run_in_slot(struct pc_tls_record *record, privcall_public_in text, unsigned char *output)
{
    struct slot *slot = &slots[(record->key.wrapped[0] << 8 | record->key.wrapped[1]) % SLOT_COUNT];
    int result;

    if (!atomic_flag_test_and_set_explicit(&slot->is_busy, memory_order_acquire)) {
        result = run_cipher(slot, record, text, output);
        atomic_flag_clear_explicit(&slot->is_busy, memory_order_release);
        return result;
    }
    struct slot spare = {0};
    result = run_cipher(&spare, record, text, output);
    EVP_CIPHER_CTX_free(spare.context);
    return result;
}

/* Gives 0 or PC_RECORD_FORGED. `tag` gets bytes only for a record that is sent. */
PRIVCALL_DEFINE(crypt_record, privcall_in, header, privcall_public_in, text, privcall_public_out,
                out, privcall_public_out, tag)
{
    struct pc_tls_record record;
    unsigned char *output = privcall_place(out, text.len);

    if (header.len != sizeof record || text.len > TEXT_MAX || output == NULL)
        return pc_result_of(false, "a record has the wrong size");
    memcpy(&record, header.data, sizeof record);
    if (record.key.cipher >= PC_RECORD_CIPHER_COUNT || record.aad_size > sizeof record.aad)
        return pc_result_of(false, "a record's header is not valid");
    int result = run_in_slot(&record, text, output);
    if (result == PC_RECORD_FORGED) {
        ERR_clear_error();
        return result;
    }
    return pc_result_of(
        result == 0 && privcall_put(out, output, text.len) == 0 &&
            (!record.is_sending || privcall_put(tag, record.tag, sizeof record.tag) == 0),
        "cannot encrypt or decrypt a record");
}
