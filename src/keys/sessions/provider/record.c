/*
 * In TLS 1.3, libssl sets the nonce, and the tag of a record that came in. It then gives the
 * associated data and the text in one update each, finishes, and gets the tag of one that goes out.
 * In TLS 1.2, it sets the associated data, and gives the whole record in one update.
 */
#include "keys/sessions/provider/record.h"

#include "keys/sessions/provider/connection.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <string.h>

#define EXPLICIT_NONCE_SIZE (PC_RECORD_NONCE_SIZE - PC_RECORD_SALT_SIZE)
#define UNEXPECTED          "libssl uses a record's cipher in a way that privcall does not know"

int pc_record_init(struct pc_record_state *state, const unsigned char *nonce, size_t size)
{
    state->has_nonce = nonce != NULL && size == sizeof state->record.nonce;
    state->is_done = false;
    state->record.aad_size = 0;
    if (state->has_nonce)
        memcpy(state->record.nonce, nonce, size);
    return state->has_nonce || nonce == NULL || pc_sessions_raise(UNEXPECTED);
}

/* A wrong tag raises no error, since libssl drops some such records and goes on. */
static bool call_vault(struct pc_record_state *state, unsigned char *out, const unsigned char *in,
                       size_t size)
{
    unsigned char tag[PC_RECORD_TAG_SIZE];
    int64_t result;

    if (!state->has_nonce)
        return pc_sessions_raise(UNEXPECTED);
    state->has_nonce = false;
    state->is_done = PC_CALL(crypt_record, &result, &state->record, sizeof state->record, in, size,
                             out, &(size_t){size}, tag, &(size_t){sizeof tag}) &&
                     result != PC_RECORD_FORGED;
    if (state->is_done && state->record.is_sending)
        memcpy(state->record.tag, tag, sizeof tag);
    return state->is_done;
}

/* The record is the end of the nonce, the text and the tag. A sender's nonce is its sequence
 * number. */
static int update_tls12(struct pc_record_state *state, unsigned char *whole, size_t *made,
                        size_t size)
{
    struct pc_tls_record *record = &state->record;

    if (size < EXPLICIT_NONCE_SIZE + PC_RECORD_TAG_SIZE)
        return 0;
    size_t text_size = size - EXPLICIT_NONCE_SIZE - PC_RECORD_TAG_SIZE;
    unsigned char *text = whole + EXPLICIT_NONCE_SIZE;

    if (record->is_sending)
        memcpy(whole, record->aad, EXPLICIT_NONCE_SIZE);
    else
        memcpy(record->tag, text + text_size, sizeof record->tag);
    memcpy(record->nonce + PC_RECORD_SALT_SIZE, whole, EXPLICIT_NONCE_SIZE);
    record->aad[EVP_AEAD_TLS1_AAD_LEN - 2] = (uint8_t)(text_size >> 8);
    record->aad[EVP_AEAD_TLS1_AAD_LEN - 1] = (uint8_t)text_size;
    if (!call_vault(state, text, text, text_size))
        return 0;
    if (record->is_sending)
        memcpy(text + text_size, record->tag, sizeof record->tag);
    *made = record->is_sending ? size : text_size;
    return 1;
}

int pc_record_update(struct pc_record_state *state, unsigned char *out, size_t *made, size_t room,
                     const unsigned char *in, size_t size)
{
    struct pc_tls_record *record = &state->record;

    if (room < size || (record->key.has_salt && out != in))
        return pc_sessions_raise(UNEXPECTED);
    if (record->key.has_salt)
        return update_tls12(state, out, made, size);
    *made = size;
    if (out != NULL)
        return call_vault(state, out, in, size);
    if (record->aad_size != 0 || size > sizeof record->aad)
        return pc_sessions_raise(UNEXPECTED);
    memcpy(record->aad, in, record->aad_size = (uint8_t)size);
    return 1;
}

int pc_record_final(struct pc_record_state *state, size_t *made)
{
    *made = 0;
    return state->is_done;
}

static bool is_named(const OSSL_PARAM *param, const char *name, size_t size)
{
    return strcmp(param->key, name) == 0 && param->data != NULL && param->data_size == size;
}

int pc_record_set_params(struct pc_record_state *state, const OSSL_PARAM *params)
{
    struct pc_tls_record *record = &state->record;

    for (; params != NULL && params->key != NULL; params++) {
        if (record->key.has_salt &&
            is_named(params, OSSL_CIPHER_PARAM_AEAD_TLS1_AAD, EVP_AEAD_TLS1_AAD_LEN)) {
            memcpy(record->aad, params->data, record->aad_size = EVP_AEAD_TLS1_AAD_LEN);
            state->has_nonce = true;
        } else if (is_named(params, OSSL_CIPHER_PARAM_AEAD_TAG, sizeof record->tag)) {
            memcpy(record->tag, params->data, sizeof record->tag);
        } else {
            return pc_sessions_raise(UNEXPECTED);
        }
    }
    return 1;
}

bool pc_record_get_param(struct pc_record_state *state, OSSL_PARAM *params)
{
    if (params == NULL || params[0].key == NULL || params[1].key != NULL)
        return false;
    /* OpenSSL 3.0 asks this for every record, and the default provider is slow to answer. */
    if (strcmp(params->key, OSSL_CIPHER_PARAM_IVLEN) == 0)
        return OSSL_PARAM_set_size_t(params, PC_RECORD_NONCE_SIZE);
    if (strcmp(params->key, OSSL_CIPHER_PARAM_AEAD_TLS1_AAD_PAD) == 0)
        return OSSL_PARAM_set_size_t(params, PC_RECORD_TAG_SIZE);
    return state->is_done && strcmp(params->key, OSSL_CIPHER_PARAM_AEAD_TAG) == 0 &&
           OSSL_PARAM_set_octet_string(params, state->record.tag, sizeof state->record.tag);
}
