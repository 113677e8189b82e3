/* The session vault's routines, called without the provider, as any code in a program can. */
#include "keys/sessions/protocol.h"
#include "session_vault.h"
#include "support/harness.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define SIZE 32
/* Places in pc_groups. */
#define X25519    0
#define P256      2
#define FFDHE2048 5

#define BYTES(name, data, size) OSSL_PARAM_octet_string(OSSL_KDF_PARAM_##name, (void *)(data), size)

struct bytes {
    unsigned char data[PC_EPHEMERAL_MAX];
    size_t size;
};

static const struct bytes psk = {{1, 2, 3}, SIZE};
static struct privcall_vault *vault;

static void open_vault(void)
{
    require(privcall_open(&vault, &session_vault_image, NULL) == 0);
    require(session_vault_start(vault, NULL) == 0 && privcall_lock(vault) == 0);
}

static bool is_same(const struct bytes *one, const struct bytes *other)
{
    return one->size == other->size && memcmp(one->data, other->data, one->size) == 0;
}

/* Whether any four bytes that start at a multiple of four are the same in both. */
static bool shares_a_word(const struct bytes *one, const struct bytes *other)
{
    for (size_t at = 0; at < one->size; at += 4)
        if (memcmp(one->data + at, other->data + at, 4) == 0)
            return true;
    return false;
}

static struct bytes derive_plain(const char *name, const OSSL_PARAM *params, size_t size)
{
    struct bytes out = {.size = size};
    EVP_KDF_CTX *context = EVP_KDF_CTX_new(EVP_KDF_fetch(NULL, name, NULL));

    require(EVP_KDF_derive(context, out.data, size, params) > 0);
    EVP_KDF_CTX_free(context);
    return out;
}

/* What the default provider gives. With no label, it extracts. */
static struct bytes schedule_plain(struct bytes key, const char *label, size_t size)
{
    int mode = label[0] != '\0' ? EVP_KDF_HKDF_MODE_EXPAND_ONLY : EVP_KDF_HKDF_MODE_EXTRACT_ONLY;
    const OSSL_PARAM params[] = {OSSL_PARAM_int(OSSL_KDF_PARAM_MODE, &mode),
                                 OSSL_PARAM_utf8_string(OSSL_KDF_PARAM_DIGEST, "SHA256", 6),
                                 BYTES(KEY, key.data, key.size),
                                 BYTES(PREFIX, "tls13 ", 6),
                                 BYTES(LABEL, label, strlen(label)),
                                 OSSL_PARAM_END};

    return derive_plain("TLS13-KDF", params, size);
}

static struct bytes prf_plain(struct bytes secret, const char *seed, size_t size)
{
    const OSSL_PARAM params[] = {OSSL_PARAM_utf8_string(OSSL_KDF_PARAM_DIGEST, "SHA256", 6),
                                 BYTES(SECRET, secret.data, secret.size),
                                 BYTES(SEED, seed, strlen(seed)), OSSL_PARAM_END};

    return derive_plain("TLS1-PRF", params, size);
}

/* These give no bytes if the vault refuses. */

static struct bytes extract(struct bytes previous, struct bytes input)
{
    struct bytes out = {.size = SIZE};
    int error = session_vault_extract(vault, NULL, SIZE, previous.data, previous.size, input.data,
                                      input.size, out.data, &out.size);

    require(error == 0 || error == -EINVAL);
    return out;
}

static struct bytes expand(struct bytes secret, const char *label, size_t size)
{
    struct bytes out = {.size = size};
    int error = session_vault_expand(vault, NULL, secret.data, secret.size, label, strlen(label),
                                     NULL, 0, out.data, &out.size);

    require(error == 0 || error == -EINVAL);
    return out;
}

static struct bytes prf(struct bytes secret, const char *seed, size_t size)
{
    struct bytes out = {.size = size};
    int error = session_vault_prf(vault, NULL, SIZE, secret.data, secret.size, seed, strlen(seed),
                                  out.data, &out.size);

    require(error == 0 || error == -EINVAL);
    return out;
}

static struct bytes derive(uint8_t group, struct bytes key, struct bytes share)
{
    struct bytes out = {.size = sizeof out.data};
    int error = session_vault_derive(vault, NULL, group, key.data, key.size, share.data, share.size,
                                     out.data, &out.size);

    require(error == 0 || error == -EINVAL);
    return out;
}

static struct bytes generate(uint8_t group, struct bytes *share)
{
    struct bytes key = {.size = sizeof key.data};

    share->size = sizeof share->data;
    require(session_vault_generate(vault, NULL, group, share->data, &share->size, key.data,
                                   &key.size) == 0);
    return key;
}

/* The test is the peer. Gives the vault's shared secret, and puts the peer's in `plain`. */
static struct bytes exchange(struct bytes *plain)
{
    struct bytes share;
    struct bytes key = generate(X25519, &share);
    EVP_PKEY *vaults = EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, NULL, share.data, share.size);
    EVP_PKEY *own = EVP_PKEY_Q_keygen(NULL, NULL, "X25519");
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(own, NULL);

    plain->size = SIZE;
    require(EVP_PKEY_derive_init(context) > 0 && EVP_PKEY_derive_set_peer(context, vaults) > 0 &&
            EVP_PKEY_derive(context, plain->data, &plain->size) > 0 &&
            EVP_PKEY_get_raw_public_key(own, share.data, &share.size));
    return derive(X25519, key, share);
}

static struct bytes early_secret(void)
{
    return extract((struct bytes){0}, psk);
}

TEST(only_four_labels_come_out_plain)
{
    const char *const plain_labels[] = {"iv", "finished", "exporter", "resumption"};
    const char *const other_labels[] = {
        "key",        "derived", "traffic upd", "s ap traffic", "c hs traffic", "exp master",
        "res master", "ivy",     "i",           "finished ",    "quic key"};

    open_vault();
    struct bytes secret = early_secret();
    struct bytes plain = schedule_plain(psk, "", SIZE);
    assert_false(shares_a_word(&secret, &plain));
    for (size_t i = 0; i < COUNT(plain_labels); i++) {
        struct bytes given = expand(secret, plain_labels[i], SIZE);
        struct bytes expected = schedule_plain(plain, plain_labels[i], SIZE);
        assert_true(is_same(&given, &expected));
    }
    for (size_t i = 0; i < COUNT(other_labels); i++) {
        for (size_t size = 1; size <= 64; size++) {
            struct bytes given = expand(secret, other_labels[i], size);
            struct bytes expected = schedule_plain(plain, other_labels[i], size);
            assert_int_equal(given.size, size >= 16 && size <= 48 ? size : 0);
            given.size -= given.size % 4;
            assert_false(shares_a_word(&given, &expected));
        }
    }
}

TEST(exports_of_any_size_equal_libcryptos)
{
    struct bytes shared;

    open_vault();
    struct bytes master = prf(exchange(&shared), "master secret", 48);
    for (size_t size = 1; size < 300; size++) {
        struct bytes given = expand(early_secret(), "exporter", size);
        struct bytes expected = schedule_plain(schedule_plain(psk, "", SIZE), "exporter", size);

        assert_true(is_same(&given, &expected));
        given = prf(master, "EXPORTER", size);
        expected = prf_plain(prf_plain(shared, "master secret", 48), "EXPORTER", size);
        assert_true(is_same(&given, &expected));
    }
}

TEST(a_wrapped_key_does_not_pass_for_a_secret)
{
    open_vault();
    struct bytes plain = schedule_plain(psk, "", SIZE);

    for (int is_key = 0; is_key < 2; is_key++) {
        const char *label = is_key ? "key" : "traffic upd";
        struct bytes given = expand(expand(early_secret(), label, SIZE), "iv", 12);
        struct bytes expected = schedule_plain(schedule_plain(plain, label, SIZE), "iv", 12);

        assert_int_equal(is_same(&given, &expected), !is_key);
    }
}

TEST(a_secret_works_in_a_child_and_not_in_another_vault)
{
    open_vault();
    struct bytes secret = early_secret();
    struct bytes expected = expand(secret, "iv", 12);

    IN_CHILD () {
        struct bytes given = expand(secret, "iv", 12);
        require(is_same(&given, &expected));
    }
    open_vault();
    struct bytes given = expand(secret, "iv", 12);
    assert_false(is_same(&given, &expected));
}

TEST(children_make_different_ephemeral_keys)
{
    int ends[2];
    struct bytes shares[2];

    open_vault();
    (void)generate(X25519, &shares[0]);
    require(pipe(ends) == 0);
    for (size_t i = 0; i < COUNT(shares); i++) {
        IN_CHILD () {
            (void)generate(X25519, &shares[i]);
            require(write(ends[1], shares[i].data, SIZE) == SIZE);
        }
        require(read(ends[0], shares[i].data, SIZE) == SIZE);
    }
    assert_memory_not_equal(shares[0].data, shares[1].data, SIZE);
}

TEST(a_shared_secret_from_outside_the_vault_is_refused)
{
    struct bytes plain = {0};

    open_vault();
    struct bytes wrapped = exchange(&plain);
    assert_false(shares_a_word(&plain, &wrapped));
    assert_int_equal(extract(early_secret(), wrapped).size, SIZE);
    assert_int_equal(prf(wrapped, "master secret", 48).size, 48);
    for (plain.size = 1; plain.size <= 64; plain.size++) {
        assert_int_equal(extract(early_secret(), plain).size, 0);
        assert_int_equal(prf(plain, "extended master secret", 48).size, 0);
    }
    for (size_t at = 0; at < wrapped.size; at++) {
        struct bytes changed = wrapped;
        changed.data[at] ^= 1;
        assert_int_equal(extract(early_secret(), changed).size, 0);
    }
}

TEST(no_part_of_a_key_block_comes_out_plain_at_any_size)
{
    struct bytes shared;

    open_vault();
    struct bytes master = prf(exchange(&shared), "master secret", 48);
    struct bytes plain = prf_plain(shared, "master secret", 48);
    struct bytes finished = prf(master, "client finished", 12);
    struct bytes expected = prf_plain(plain, "client finished", 12);
    assert_false(shares_a_word(&master, &plain));
    assert_true(is_same(&finished, &expected));
    for (size_t size = 1; size <= 200; size++) {
        struct bytes block = prf(master, "key expansion...", size);

        expected = prf_plain(plain, "key expansion...", size);
        assert_int_equal(block.size, size == 40 ? size : 0);
        assert_false(shares_a_word(&block, &expected));
    }
}

TEST(a_share_that_would_betray_the_key_is_refused)
{
    struct bytes share;
    struct bytes other;

    open_vault();
    assert_int_equal(derive(X25519, generate(X25519, &share), (struct bytes){{1}, SIZE}).size, 0);
    struct bytes key = generate(P256, &share);
    assert_int_not_equal(derive(P256, key, share).size, 0);
    share.data[share.size - 1] ^= 1;
    assert_int_equal(derive(P256, key, share).size, 0);
    /* In a weaker group, a key could be solved for. */
    struct bytes finite = generate(FFDHE2048, &other);
    assert_int_not_equal(derive(FFDHE2048, finite, other).size, 0);
    assert_int_equal(derive(FFDHE2048, key, other).size, 0);
    assert_int_equal(derive(PC_GROUP_COUNT, key, other).size, 0);
    memset(other.data, 0, other.size);
    other.data[other.size - 1] = 1;
    assert_int_equal(derive(FFDHE2048, finite, other).size, 0);
}

/* Works in place, and gives the routine's result or a negative errno. */
static int64_t crypt_record(struct pc_tls_record *record, unsigned char *text, size_t size)
{
    int64_t result;
    int error =
        session_vault_crypt_record(vault, &result, record, sizeof *record, text, size, text,
                                   &(size_t){size}, record->tag, &(size_t){sizeof record->tag});

    return error != 0 ? error : result;
}

/* There are more keys than the vault keeps ready, and every thread wants the same ones. */
static void *check_many_keys(void *unused)
{
    static const char *const names[] = {"AES-128-GCM", "AES-256-GCM", "ChaCha20-Poly1305"};
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    struct bytes secret = early_secret();
    struct bytes plain = schedule_plain(psk, "", SIZE);

    for (int i = 0; i < 1500; i++) {
        struct pc_tls_record record = {.key.cipher = i % PC_RECORD_CIPHER_COUNT,
                                       .is_sending = true};
        size_t size = pc_record_key_size(record.key.cipher);
        unsigned char text[100] = {0};
        unsigned char expected[100] = {0};
        int count;

        secret = expand(secret, "traffic upd", SIZE);
        plain = schedule_plain(plain, "traffic upd", SIZE);
        memcpy(record.key.wrapped, expand(secret, "key", size).data, size);
        require(EVP_EncryptInit(context, EVP_get_cipherbyname(names[record.key.cipher]),
                                schedule_plain(plain, "key", size).data, record.nonce) &&
                EVP_EncryptUpdate(context, expected, &count, expected, sizeof expected));
        require(crypt_record(&record, text, sizeof text) == 0 &&
                memcmp(text, expected, sizeof text) == 0);
        record.is_sending = false;
        text[i % sizeof text] ^= i % 2;
        require(crypt_record(&record, text, sizeof text) == (i % 2 ? PC_RECORD_FORGED : 0));
    }
    return unused;
}

TEST(records_get_their_own_key_among_many_keys_and_threads, SLOW)
{
    pthread_t threads[3];

    open_vault();
    for (size_t i = 0; i < COUNT(threads); i++)
        require(pthread_create(&threads[i], NULL, check_many_keys, NULL) == 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        require(pthread_join(threads[i], NULL) == 0);
}

TEST(a_record_with_a_bad_header_or_size_is_refused)
{
    static unsigned char text[(1 << 16) + 1];

    open_vault();
    assert_int_equal(crypt_record(&(struct pc_tls_record){.is_sending = true}, text, 1), 0);
    assert_int_equal(crypt_record(&(struct pc_tls_record){.is_sending = true}, text, sizeof text),
                     -EINVAL);
    assert_int_equal(
        crypt_record(&(struct pc_tls_record){.key.cipher = PC_RECORD_CIPHER_COUNT}, text, 1),
        -EINVAL);
    assert_int_equal(
        crypt_record(&(struct pc_tls_record){.aad_size = PC_RECORD_AAD_MAX + 1}, text, 1), -EINVAL);
}
