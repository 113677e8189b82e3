/* Encrypts and decrypts records. The text is the program's, and only the key is a secret. */
#include "keys/sessions/vault/records.h"

#include "keys/dispatch.h"
#include "keys/sessions/vault/failure.h"
#include "keys/sessions/vault/wrap.h"

#include <openssl/core_names.h>
#include <openssl/params.h>
#include <openssl/provider.h>
#include <stdatomic.h>

/* At about 1 KiB each, these fit under the usual limit on locked memory. */
#define SLOT_COUNT 1024
#define TEXT_MAX   (1U << 16)

/* The default provider's own functions. Through EVP, a short record would take twice as long. */
static struct cipher {
    OSSL_FUNC_cipher_newctx_fn *create;
    OSSL_FUNC_cipher_freectx_fn *free;
    OSSL_FUNC_cipher_encrypt_init_fn *init[2]; /* to decrypt, and to encrypt */
    OSSL_FUNC_cipher_update_fn *update;
    OSSL_FUNC_cipher_final_fn *final;
    OSSL_FUNC_cipher_get_ctx_params_fn *get;
} ciphers[PC_RECORD_CIPHER_COUNT];

/* Setting a key up costs more than a short record does, so the recent ones stay ready. */
struct slot {
    atomic_flag is_busy;
    struct pc_record_key key;
    unsigned char salt[PC_RECORD_SALT_SIZE];
    void *context; /* NULL unless it has that key */
};

static struct slot slots[SLOT_COUNT];
static void *provider_context;

bool pc_records_start(void)
{
    static const char *const names[] = {PC_RECORD_NAME_AES_128_GCM, PC_RECORD_NAME_AES_256_GCM,
                                        PC_RECORD_NAME_CHACHA20_POLY1305};
    OSSL_PROVIDER *provider = OSSL_PROVIDER_load(NULL, "default");

    if (provider == NULL)
        return false;
    provider_context = OSSL_PROVIDER_get0_provider_ctx(provider);
    for (int i = 0; i < PC_RECORD_CIPHER_COUNT; i++) {
        const OSSL_ALGORITHM *found = pc_find_algorithm(
            OSSL_PROVIDER_query_operation(provider, OSSL_OP_CIPHER, &(int){0}), names[i]);

        if (found == NULL)
            return false;
#define FIND(id, name) PC_FIND(found->implementation, CIPHER_##id, cipher_##name)
        ciphers[i] =
            (struct cipher){FIND(NEWCTX, newctx),
                            FIND(FREECTX, freectx),
                            {FIND(DECRYPT_INIT, decrypt_init), FIND(ENCRYPT_INIT, encrypt_init)},
                            FIND(UPDATE, update),
                            FIND(FINAL, final),
                            FIND(GET_CTX_PARAMS, get_ctx_params)};
    }
    return true;
}

static void drop_key(struct slot *slot)
{
    if (slot->context != NULL)
        ciphers[slot->key.cipher].free(slot->context);
    slot->context = NULL;
    explicit_bzero(slot->salt, sizeof slot->salt);
}

static bool set_key(struct slot *slot, const struct pc_record_key *key)
{
    const struct cipher *cipher = &ciphers[key->cipher];
    size_t size = pc_record_key_size(key->cipher);
    size_t salt_size = key->has_salt ? PC_RECORD_SALT_SIZE : 0;
    PC_PLAIN(plain);

    drop_key(slot);
    slot->key = *key;
    slot->context = cipher->create(provider_context);
    if (slot->context == NULL ||
        !pc_unwrap(key->has_salt ? PC_WRAP_TLS12_KEY : PC_WRAP_TLS13_KEY,
                   (privcall_in){(const char *)key->wrapped, size + salt_size}, &plain) ||
        !cipher->init[true](slot->context, plain.bytes, size, NULL, 0, NULL)) {
        drop_key(slot);
        return false;
    }
    memcpy(slot->salt, plain.bytes + size, salt_size);
    return true;
}

/* Gives 0, PC_RECORD_FORGED, or -1. A record that is sent gets its tag. */
static int run_cipher(struct slot *slot, struct pc_tls_record *record, privcall_public_in text,
                      unsigned char *output)
{
    const struct cipher *cipher = &ciphers[record->key.cipher];
    OSSL_PARAM tag[] = {
        OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, record->tag, sizeof record->tag),
        OSSL_PARAM_END};
    bool is_sending = record->is_sending != 0;
    size_t made;

    if ((slot->context == NULL || memcmp(&slot->key, &record->key, sizeof slot->key) != 0) &&
        !set_key(slot, &record->key))
        return -1;
    if (record->key.has_salt)
        memcpy(record->nonce, slot->salt, sizeof slot->salt);
    if (!cipher->init[is_sending](slot->context, NULL, 0, record->nonce, sizeof record->nonce,
                                  is_sending ? NULL : tag) ||
        !cipher->update(slot->context, NULL, &made, record->aad_size, record->aad,
                        record->aad_size) ||
        !cipher->update(slot->context, output, &made, text.len, (const unsigned char *)text.data,
                        text.len))
        return -1;
    if (!cipher->final(slot->context, output, &made, 0))
        return is_sending ? -1 : PC_RECORD_FORGED;
    return !is_sending || cipher->get(slot->context, tag) ? 0 : -1;
}

/* No call waits for a slot: a copy of the vault may have one that is busy for good. */
static int run_in_slot(struct pc_tls_record *record, privcall_public_in text, unsigned char *output)
{
    struct slot *slot = &slots[(record->key.wrapped[0] << 8 | record->key.wrapped[1]) % SLOT_COUNT];
    int result;

    if (!atomic_flag_test_and_set(&slot->is_busy)) {
        result = run_cipher(slot, record, text, output);
        atomic_flag_clear(&slot->is_busy);
        return result;
    }
    struct slot spare = {0};
    result = run_cipher(&spare, record, text, output);
    drop_key(&spare);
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
