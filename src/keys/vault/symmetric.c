/* Only the deprecated HMAC_CTX takes a digest that is fetched already, which halves its time. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "keys/vault/symmetric.h"

#include "keys/vault/base64.h"

#include <endian.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#define GCM_NONCE_SIZE 12
#define GCM_TAG_SIZE   16

#define FERNET_VERSION  0x80
#define FERNET_HALF     16 /* of a key: the first signs, and the second encrypts */
#define FERNET_MAC_SIZE 32
#define BLOCK_SIZE      16

/* A token is this, the ciphertext and a MAC of both. */
struct fernet_head {
    unsigned char version;
    unsigned char timestamp[8];
    unsigned char iv[BLOCK_SIZE];
};

static EVP_MD *sha1, *sha256, *sha384, *sha512;
static EVP_CIPHER *cbc, *gcm_128, *gcm_256;

bool pc_symmetric_start(void)
{
    return (sha1 = EVP_MD_fetch(NULL, "SHA1", NULL)) != NULL &&
           (sha256 = EVP_MD_fetch(NULL, "SHA256", NULL)) != NULL &&
           (sha384 = EVP_MD_fetch(NULL, "SHA384", NULL)) != NULL &&
           (sha512 = EVP_MD_fetch(NULL, "SHA512", NULL)) != NULL &&
           (cbc = EVP_CIPHER_fetch(NULL, "AES-128-CBC", NULL)) != NULL &&
           (gcm_128 = EVP_CIPHER_fetch(NULL, "AES-128-GCM", NULL)) != NULL &&
           (gcm_256 = EVP_CIPHER_fetch(NULL, "AES-256-GCM", NULL)) != NULL;
}

static enum pc_reason put(privcall_out out, const void *bytes, size_t size)
{
    if (size > privcall_room(out))
        return PC_KEY_NO_ROOM;
    return privcall_put(out, bytes, size) == 0 ? PC_KEY_OK : PC_KEY_NO_MEMORY;
}

static bool hmac(const EVP_MD *hash, privcall_in key, const void *data, size_t size,
                 unsigned char *mac)
{
    HMAC_CTX *context = HMAC_CTX_new();
    bool is_done = context != NULL && HMAC_Init_ex(context, key.data, (int)key.len, hash, NULL) &&
                   HMAC_Update(context, data, size) && HMAC_Final(context, mac, NULL);

    HMAC_CTX_free(context);
    return is_done;
}

/*
 * SHA-1 goes with PC_VARIANT_SALT_MAC alone. A plain MAC with the same hash would be the derived
 * key, and collisions of SHA-1 behind a chosen salt could test the secret byte by byte.
 */
static const EVP_MD *hash_of(const struct pc_scheme *scheme)
{
    if (scheme->variant == PC_VARIANT_SALT_MAC)
        return scheme->digest == PRIVCALL_SHA1 ? sha1 : NULL;
    if (scheme->variant != PC_VARIANT_NONE && scheme->variant != PC_VARIANT_SALT_PREFIX)
        return NULL;
    if (scheme->digest == PRIVCALL_SHA256)
        return sha256;
    return scheme->digest == PRIVCALL_SHA384   ? sha384
           : scheme->digest == PRIVCALL_SHA512 ? sha512
                                               : NULL;
}

static bool derive_key(const EVP_MD *hash, privcall_in key, const struct pc_key_request *request,
                       unsigned char *derived)
{
    privcall_in salt = request->label;

    if (request->scheme.variant == PC_VARIANT_SALT_MAC)
        return hmac(hash, key, salt.data, salt.len, derived);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool is_done = context != NULL && EVP_DigestInit_ex2(context, hash, NULL) &&
                   EVP_DigestUpdate(context, salt.data, salt.len) &&
                   EVP_DigestUpdate(context, key.data, key.len) &&
                   EVP_DigestFinal_ex(context, derived, NULL);
    EVP_MD_CTX_free(context);
    return is_done;
}

static enum pc_reason put_mac(privcall_in key, const struct pc_key_request *request,
                              privcall_out out)
{
    const EVP_MD *hash = hash_of(&request->scheme);
    unsigned char derived[EVP_MAX_MD_SIZE];
    unsigned char mac[EVP_MAX_MD_SIZE];
    bool is_done = true;

    if (hash == NULL)
        return PC_KEY_BAD_SCHEME;
    size_t size = (size_t)EVP_MD_get_size(hash);
    if (request->scheme.variant != PC_VARIANT_NONE) {
        is_done = derive_key(hash, key, request, derived);
        key = (privcall_in){(const char *)derived, size};
    }
    is_done = is_done && hmac(hash, key, request->input.data, request->input.len, mac);
    OPENSSL_cleanse(derived, sizeof derived);
    return is_done ? put(out, mac, size) : PC_KEY_NO_MEMORY;
}

static enum pc_reason sign(const struct pc_secret_keys *keys, const struct pc_key_request *request,
                           privcall_out out)
{
    privcall_in key = pc_secret_next_key(keys, (privcall_in){0});
    enum pc_reason reason = put_mac(key, request, out);

    while (reason == PC_KEY_OK && request->action == PC_SIGN_WITH_ALL &&
           (key = pc_secret_next_key(keys, key)).len != 0)
        reason = put_mac(key, request, out);
    return reason;
}

/* What the ciphers share. `buffer` holds the ciphertext, and is wiped when it is freed. */
struct work {
    const struct pc_secret_keys *keys;
    privcall_in input;
    privcall_in label;
    EVP_CIPHER_CTX *context;
    unsigned char *buffer;
    privcall_out out;
};

static bool start_gcm(const struct work *work, privcall_in key, const unsigned char *nonce,
                      bool encrypts)
{
    int count;

    return EVP_CipherInit_ex2(work->context, key.len == 16 ? gcm_128 : gcm_256, pc_bytes_of(key),
                              nonce, encrypts, NULL) &&
           EVP_CipherUpdate(work->context, NULL, &count, pc_bytes_of(work->label),
                            (int)work->label.len);
}

/* Runs the cipher to its end, and gives the size of the result or -1. */
static int run_cipher(const struct work *work, const void *input, size_t size,
                      unsigned char *output)
{
    int first = 0;
    int last = 0;

    return EVP_CipherUpdate(work->context, output, &first, input, (int)size) &&
                   EVP_CipherFinal_ex(work->context, output + first, &last)
               ? first + last
               : -1;
}

/* Nonces come from the kernel: a counter would repeat in each copy of the vault. */
static enum pc_reason gcm_encrypt(const struct work *work)
{
    unsigned char *body = work->buffer + GCM_NONCE_SIZE;

    if (!RAND_bytes(work->buffer, GCM_NONCE_SIZE) ||
        !start_gcm(work, pc_secret_next_key(work->keys, (privcall_in){0}), work->buffer, true) ||
        run_cipher(work, work->input.data, work->input.len, body) < 0 ||
        EVP_CIPHER_CTX_ctrl(work->context, EVP_CTRL_AEAD_GET_TAG, GCM_TAG_SIZE,
                            body + work->input.len) <= 0)
        return PC_KEY_NO_MEMORY;
    return put(work->out, work->buffer, work->input.len + PRIVCALL_AES_GCM_OVERHEAD);
}

static enum pc_reason gcm_decrypt(const struct work *work)
{
    if (work->input.len < PRIVCALL_AES_GCM_OVERHEAD)
        return PC_KEY_NOT_AUTHENTIC;
    const unsigned char *body = pc_bytes_of(work->input) + GCM_NONCE_SIZE;
    size_t size = work->input.len - PRIVCALL_AES_GCM_OVERHEAD;

    for (privcall_in key = {0}; (key = pc_secret_next_key(work->keys, key)).len != 0;) {
        if (!start_gcm(work, key, pc_bytes_of(work->input), false) ||
            EVP_CIPHER_CTX_ctrl(work->context, EVP_CTRL_AEAD_SET_TAG, GCM_TAG_SIZE,
                                (void *)(body + size)) <= 0)
            return PC_KEY_NO_MEMORY;
        if (run_cipher(work, body, size, work->buffer) >= 0)
            return put(work->out, work->buffer, size);
    }
    return PC_KEY_NOT_AUTHENTIC;
}

static bool start_cbc(const struct work *work, privcall_in key, bool encrypts)
{
    const struct fernet_head *head = (const struct fernet_head *)work->buffer;

    return EVP_CipherInit_ex2(work->context, cbc, pc_bytes_of(key) + FERNET_HALF, head->iv,
                              encrypts, NULL);
}

static bool fernet_mac(const struct work *work, privcall_in key, size_t size, unsigned char *mac)
{
    return hmac(sha256, (privcall_in){key.data, FERNET_HALF}, work->buffer, size, mac);
}

static enum pc_reason put_base64(privcall_out out, const unsigned char *bytes, size_t size)
{
    unsigned char text[4096 + 1];
    enum pc_reason reason = PC_KEY_OK;

    for (size_t done = 0, piece; done < size && reason == PC_KEY_OK; done += piece) {
        piece = size - done < sizeof text / 4 * 3 ? size - done : sizeof text / 4 * 3;
        reason = put(out, text, pc_base64_encode(bytes + done, piece, text));
    }
    return reason;
}

static enum pc_reason fernet_encrypt(const struct work *work)
{
    struct fernet_head *head = (struct fernet_head *)work->buffer;
    privcall_in key = pc_secret_next_key(work->keys, (privcall_in){0});

    if (work->label.len != sizeof head->timestamp)
        return PC_KEY_BAD_SCHEME;
    head->version = FERNET_VERSION;
    memcpy(head->timestamp, work->label.data, sizeof head->timestamp);
    if (!RAND_bytes(head->iv, sizeof head->iv) || !start_cbc(work, key, true))
        return PC_KEY_NO_MEMORY;
    int count = run_cipher(work, work->input.data, work->input.len, work->buffer + sizeof *head);
    size_t size = sizeof *head + (size_t)count;
    if (count < 0 || !fernet_mac(work, key, size, work->buffer + size))
        return PC_KEY_NO_MEMORY;
    return put_base64(work->out, work->buffer, size + FERNET_MAC_SIZE);
}

/* `size` is that of the head and the ciphertext, which are authentic. */
static enum pc_reason open_token(const struct work *work, privcall_in key, size_t size)
{
    const struct fernet_head *head = (const struct fernet_head *)work->buffer;
    struct pc_time_window window = {0, UINT64_MAX};
    unsigned char *body = work->buffer + sizeof *head;
    uint64_t timestamp;

    if (work->label.len != 0 && work->label.len != sizeof window)
        return PC_KEY_BAD_SCHEME;
    memcpy(&window, work->label.data, work->label.len);
    memcpy(&timestamp, head->timestamp, sizeof timestamp);
    if (be64toh(timestamp) < window.earliest || be64toh(timestamp) > window.latest)
        return PC_KEY_EXPIRED;
    if (!start_cbc(work, key, false))
        return PC_KEY_NO_MEMORY;
    int count = run_cipher(work, body, size - sizeof *head, body);
    return count < 0 ? PC_KEY_NOT_AUTHENTIC : put(work->out, body, (size_t)count);
}

static enum pc_reason fernet_decrypt(const struct work *work)
{
    ssize_t decoded = pc_base64_decode(work->input.data, work->input.len, work->buffer);
    unsigned char mac[FERNET_MAC_SIZE];

    if (decoded < (ssize_t)(sizeof(struct fernet_head) + BLOCK_SIZE + sizeof mac) ||
        work->buffer[0] != FERNET_VERSION)
        return PC_KEY_NOT_AUTHENTIC;
    size_t size = (size_t)decoded - sizeof mac;
    for (privcall_in key = {0}; (key = pc_secret_next_key(work->keys, key)).len != 0;) {
        if (!fernet_mac(work, key, size, mac))
            return PC_KEY_NO_MEMORY;
        if (privcall_equal(mac, work->buffer + size, sizeof mac))
            return open_token(work, key, size);
    }
    return PC_KEY_NOT_AUTHENTIC;
}

static enum pc_reason run(enum pc_reason (*cipher)(const struct work *),
                          const struct pc_secret_keys *keys, const struct pc_key_request *request,
                          privcall_out out)
{
    const size_t overhead = sizeof(struct fernet_head) + BLOCK_SIZE + FERNET_MAC_SIZE;
    const struct work work = {keys,
                              request->input,
                              request->label,
                              EVP_CIPHER_CTX_new(),
                              OPENSSL_malloc(request->input.len + overhead),
                              out};
    enum pc_reason reason =
        work.context != NULL && work.buffer != NULL ? cipher(&work) : PC_KEY_NO_MEMORY;

    EVP_CIPHER_CTX_free(work.context);
    OPENSSL_free(work.buffer);
    return reason;
}

enum pc_reason pc_symmetric_operate(const struct pc_secret_keys *keys,
                                    const struct pc_key_request *request, privcall_out out)
{
    bool is_fernet = keys->kind == PRIVCALL_FERNET;
    bool signs = request->action == PC_SIGN || request->action == PC_SIGN_WITH_ALL;

    if (keys->kind == PRIVCALL_HMAC)
        return signs ? sign(keys, request, out) : PC_KEY_BAD_SCHEME;
    if (request->action == PC_ENCRYPT)
        return run(is_fernet ? fernet_encrypt : gcm_encrypt, keys, request, out);
    if (request->action == PC_DECRYPT)
        return run(is_fernet ? fernet_decrypt : gcm_decrypt, keys, request, out);
    return PC_KEY_BAD_SCHEME;
}
