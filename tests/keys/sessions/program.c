/*
 * usage: program PORT [MANNER]. A TLS client that sets up OpenSSL in some manner, and uses other
 * cryptography before, during and after its handshake. It prints each result, sends a line, and
 * stays connected until its input ends.
 */
#include <err.h>
#include <openssl/err.h>
#include <openssl/kdf.h>
#include <openssl/ssl.h>
#include <string.h>

#define CHECK(call)                                                                                \
    do {                                                                                           \
        if ((call) <= 0) {                                                                         \
            ERR_print_errors_fp(stderr);                                                           \
            errx(1, "failed: %s", #call);                                                          \
        }                                                                                          \
    } while (0)
#define SECRET_MAX              56
#define BYTES(name, data, size) OSSL_PARAM_construct_octet_string(name, data, size)
#define TEXT(name, text)        OSSL_PARAM_construct_utf8_string(name, (char[]){text}, 0)

static unsigned char input[100] = "the same bytes in every run, as a key, a nonce and a message";

static void print(const char *name, const unsigned char *bytes, size_t size)
{
    printf("result of %s: ", name);
    for (size_t i = 0; i < size; i++)
        printf("%02x", bytes[i]);
    printf("\n");
}

/* In two pieces, and the second in a copy of the context, as libssl never does. */
static void encrypt(const EVP_CIPHER *cipher, const unsigned char *key, int nonce_size)
{
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    EVP_CIPHER_CTX *copy = EVP_CIPHER_CTX_new();
    unsigned char sealed[sizeof input + 16];
    unsigned char opened[sizeof input];
    unsigned char *tag = sealed + sizeof input;
    int size;

    CHECK(EVP_EncryptInit_ex(context, cipher, NULL, NULL, NULL));
    CHECK(EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_IVLEN, nonce_size, NULL));
    CHECK(EVP_EncryptInit_ex(context, NULL, NULL, key, input));
    CHECK(EVP_EncryptUpdate(context, NULL, &size, input, 5));
    CHECK(EVP_EncryptUpdate(context, sealed, &size, input, 33));
    /* OpenSSL 3.0 cannot copy every cipher. */
    EVP_CIPHER_CTX *rest = EVP_CIPHER_CTX_copy(copy, context) ? copy : context;
    CHECK(EVP_EncryptUpdate(rest, sealed + 33, &size, input + 33, sizeof input - 33));
    CHECK(EVP_EncryptFinal_ex(rest, tag, &size));
    CHECK(EVP_CIPHER_CTX_ctrl(rest, EVP_CTRL_AEAD_GET_TAG, 16, tag));
    print(EVP_CIPHER_get0_name(cipher), sealed, sizeof sealed);

    CHECK(EVP_DecryptInit_ex(context, NULL, NULL, key, input));
    CHECK(EVP_DecryptUpdate(context, NULL, &size, input, 5));
    CHECK(EVP_DecryptUpdate(context, opened, &size, sealed, sizeof input));
    CHECK(EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, 16, tag));
    CHECK(EVP_DecryptFinal_ex(context, tag, &size));
    print("decrypting", opened, sizeof opened);
    EVP_CIPHER_CTX_free(context);
    EVP_CIPHER_CTX_free(copy);
}

/* What it derives is at once a cipher's key, as in libssl. */
static void derive(const char *name, const OSSL_PARAM *parameters)
{
    EVP_KDF *kdf = EVP_KDF_fetch(NULL, name, NULL);
    EVP_KDF_CTX *context = EVP_KDF_CTX_new(kdf);
    unsigned char key[32];

    CHECK(EVP_KDF_derive(context, key, sizeof key, parameters));
    print(name, key, sizeof key);
    encrypt(EVP_aes_256_gcm(), key, 12);
    EVP_KDF_CTX_free(context);
    EVP_KDF_free(kdf);
}

/* With TLS's own labels, which a QUIC or EAP library uses too. */
static void use_kdfs(void)
{
    const OSSL_PARAM digest = TEXT("digest", "SHA256");
    const OSSL_PARAM key = BYTES("key", input, 32);
    const OSSL_PARAM end = OSSL_PARAM_END;
    char labels[][16] = {"key", "traffic upd", "master secret", "key expansion", "our own"};
    char prefix[] = "tls13 ";

    derive("HKDF", (OSSL_PARAM[]){digest, key, end});
    derive("TLS13-KDF", (OSSL_PARAM[]){digest, key, TEXT("mode", "EXTRACT_ONLY"), end});
    for (size_t i = 0; i < sizeof labels / sizeof *labels; i++) {
        size_t size = strlen(labels[i]);

        derive("TLS13-KDF",
               (OSSL_PARAM[]){digest, key, TEXT("mode", "EXPAND_ONLY"), BYTES("prefix", prefix, 6),
                              BYTES("label", labels[i], size), end});
        derive("TLS1-PRF",
               (OSSL_PARAM[]){digest, BYTES("secret", input, 48), BYTES("seed", labels[i], size),
                              BYTES("seed", input, 32), BYTES("seed", input, 32), end});
    }
}

static size_t agree(EVP_PKEY *ours, EVP_PKEY *theirs, unsigned char secret[static SECRET_MAX])
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(ours, NULL);
    size_t size = SECRET_MAX;

    CHECK(EVP_PKEY_derive_init(context));
    CHECK(EVP_PKEY_derive_set_peer(context, theirs));
    CHECK(EVP_PKEY_derive(context, secret, &size));
    EVP_PKEY_CTX_free(context);
    return size;
}

/* A new key can be copied, written and read, and both ends get the same secret. */
static void use_key_agreement(EVP_PKEY *one, EVP_PKEY *other)
{
    unsigned char secrets[2][SECRET_MAX];
    BIO *file = BIO_new(BIO_s_mem());
    EVP_PKEY *copy = EVP_PKEY_dup(one);

    CHECK(PEM_write_bio_PrivateKey(file, copy, NULL, NULL, 0, NULL, NULL));
    EVP_PKEY *read = PEM_read_bio_PrivateKey(file, NULL, NULL, NULL);
    CHECK(EVP_PKEY_eq(one, read));
    size_t size = agree(one, other, secrets[0]);
    CHECK(agree(other, read, secrets[1]) == size && memcmp(secrets[0], secrets[1], size) == 0);
    printf("result of a new %s key: %d bits, %d of security\n", EVP_PKEY_get0_type_name(one),
           EVP_PKEY_get_bits(one), EVP_PKEY_get_security_bits(one));
    BIO_free(file);
    EVP_PKEY_free(one);
    EVP_PKEY_free(other);
    EVP_PKEY_free(copy);
    EVP_PKEY_free(read);
}

/* The new key is made with a group's name, as libssl makes its own. */
static void use_curve(const char *name, size_t size)
{
    EVP_PKEY *fixed = EVP_PKEY_new_raw_private_key_ex(NULL, name, NULL, input, size);
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, name, NULL);
    EVP_PKEY *new = NULL;
    unsigned char secret[SECRET_MAX];

    print(name, secret, agree(fixed, fixed, secret));
    EVP_PKEY_CTX *chosen = EVP_PKEY_CTX_new_from_pkey(NULL, fixed, "provider=default");
    CHECK(EVP_PKEY_derive_init(chosen));
    EVP_PKEY_CTX_free(chosen);
    printf("result of describing it: %s\n", EVP_PKEY_get0_description(fixed));
    CHECK(EVP_PKEY_keygen_init(context));
    CHECK(EVP_PKEY_CTX_set_group_name(context, name));
    CHECK(EVP_PKEY_keygen(context, &new));
    CHECK(EVP_PKEY_get_raw_private_key(new, secret, &size));
    use_key_agreement(new, fixed);
    EVP_PKEY_CTX_free(context);
}

static void use_other_cryptography(void)
{
    const char names[][20] = {"AES-128-GCM", "id-aes256-GCM", "ChaCha20-Poly1305"};

    ERR_set_mark();
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        EVP_CIPHER *cipher = EVP_CIPHER_fetch(NULL, names[i], NULL);

        encrypt(cipher, input, 12);
        EVP_CIPHER_free(cipher);
    }
    encrypt(EVP_aes_128_gcm(), input, 60);
    use_kdfs();
    use_curve("x25519", 32);
    use_curve("x448", 56);
    use_key_agreement(EVP_EC_gen("P-256"), EVP_EC_gen("P-256"));
    ERR_pop_to_mark();
}

static void at_each_step(const SSL *connection, int where, int result)
{
    (void)connection, (void)result;
    if (where == SSL_CB_CONNECT_LOOP)
        use_other_cryptography();
}

static int allow_all(const SSL *connection, const SSL_CTX *context, int operation, int bits,
                     int nid, void *other, void *data)
{
    (void)connection, (void)context, (void)operation, (void)bits, (void)nid, (void)other,
        (void)data;
    return 1;
}

static SSL_CTX *make_context(const char *manner)
{
    OSSL_LIB_CTX *library = strstr(manner, "library context") ? OSSL_LIB_CTX_new() : NULL;
    const char *query = strcmp(manner, "property query") == 0 ? "provider=default" : NULL;

    if (strcmp(manner, "configured library context") == 0)
        CHECK(OSSL_LIB_CTX_load_config(library, getenv("OPENSSL_CONF")));
    if (strcmp(manner, "default properties") == 0)
        CHECK(EVP_set_default_properties(NULL, "provider=default"));
    SSL_CTX *context = SSL_CTX_new_ex(library, query, TLS_client_method());
    CHECK(context != NULL);
    if (strcmp(manner, "later default properties") == 0)
        CHECK(EVP_set_default_properties(NULL, "?provider=default"));
    if (strcmp(manner, "security callback") == 0)
        SSL_CTX_set_security_callback(context, allow_all);
    return context;
}

int main(int argc, char **argv)
{
    const char *manner = argc > 2 ? argv[2] : "";
    BIO *socket = BIO_new_connect("127.0.0.1");

    if (argc == 2)
        use_other_cryptography();
    SSL *connection = SSL_new(make_context(manner));
    CHECK(connection != NULL);
    CHECK(BIO_set_conn_port(socket, argv[1]));
    SSL_set_bio(connection, socket, socket);
    if (argc == 2)
        SSL_set_info_callback(connection, at_each_step);
    CHECK(SSL_connect(connection));
    if (argc == 2)
        use_other_cryptography();
    CHECK(SSL_write(connection, "connected\n", 10));
    return getchar() != EOF;
}
