/*
 * The key vault's entry points. Any code in the program can call them, with any arguments. Each
 * gives an enum pc_reason unless it says otherwise.
 *
 * The program holds each key, sealed, and sends it with every request. So there is no handle to
 * confuse, and a vault that was just restarted lacks nothing.
 */
#include "keys/vault/decode.h"
#include "keys/vault/ec.h"
#include "keys/vault/generate.h"
#include "keys/vault/libcrypto.h"
#include "keys/vault/operations.h"
#include "keys/vault/raw_key.h"
#include "keys/vault/seal.h"
#include "keys/vault/symmetric.h"

#include <openssl/err.h>
#include <string.h>

/*
 * libcrypto builds its tables of algorithms on first use. Doing that once spares every copy of the
 * vault the work: a server may fork for each connection, and sign once. A failure costs only time.
 */
static void warm_up(void)
{
    const struct pc_ec_key known = {PC_EC_MARK, {1}, NID_X9_62_prime256v1};
    struct pc_answer answer = {.size = sizeof answer.data};

    (void)pc_ec_operate(&known, (privcall_in){0},
                        &(struct pc_key_request){PC_SIGN, .input = {"", 0}}, &answer);
    EVP_SIGNATURE_free(EVP_SIGNATURE_fetch(NULL, "RSA", NULL));
    EVP_ASYM_CIPHER_free(EVP_ASYM_CIPHER_fetch(NULL, "RSA", NULL));
    ERR_clear_error();
}

/* Runs once, before the lock, so every copy of the vault has the same wrapping key. */
PRIVCALL_DEFINE_SETUP(start, uint32_t, cache_budget)
{
    pc_cache_start(cache_budget);
    if (!pc_libcrypto_start() || !pc_seal_start() || !pc_decode_start() || !pc_symmetric_start())
        return PC_KEY_NO_MEMORY;
    warm_up();
    return PC_KEY_OK;
}

/* Whoever chooses the wrapping key can read every loaded key, so this too ends at the lock. */
PRIVCALL_DEFINE_SETUP(read_wrapping_key, privcall_file, file)
{
    return pc_seal_with(file) ? PC_KEY_OK : PC_KEY_DAMAGED;
}

/* This is the one routine that writes a private key, so a program's vault, being locked, lacks it.
 */
PRIVCALL_DEFINE_SETUP(generate, uint32_t, type, uint32_t, bits, privcall_file_out, file)
{
    enum pc_reason reason = pc_generate(type, bits, file);

    ERR_clear_error();
    return reason;
}

_Static_assert(sizeof(struct pc_secret_keys) <= PC_SEAL_PLAIN_MAX, "any secret can be sealed");

static enum pc_reason put_sealed(const unsigned char *plain, size_t size, privcall_out out)
{
    unsigned char sealed[PC_SEALED_MAX];

    if (size > PC_SEAL_PLAIN_MAX)
        return PC_KEY_DAMAGED;
    if (!pc_seal(plain, size, sealed))
        return PC_KEY_NO_MEMORY;
    (void)privcall_put(out, sealed, PC_SEAL_NAME_SIZE + size);
    return PC_KEY_OK;
}

static bool is_packed(enum pc_key_type type)
{
    return type == PC_KEY_EC || pc_key_is_eddsa(type) || pc_key_only_derives(type);
}

static enum pc_reason put_packed(const EVP_PKEY *key, enum pc_key_type type, privcall_out out)
{
    union {
        struct pc_ec_key ec;
        struct pc_raw_key raw;
    } packed;
    bool is_ec = type == PC_KEY_EC;
    enum pc_reason reason =
        is_ec ? pc_ec_pack(key, &packed.ec) : pc_raw_pack(key, type, &packed.raw);

    if (reason == PC_KEY_OK)
        reason = put_sealed((const unsigned char *)&packed,
                            is_ec ? sizeof packed.ec : sizeof packed.raw, out);
    OPENSSL_cleanse(&packed, sizeof packed);
    return reason;
}

static enum pc_reason put_key(const struct pc_der *der, struct pc_key_report *report,
                              privcall_out out)
{
    EVP_PKEY *key = pc_decode(der->data, (size_t)der->size);
    enum pc_reason reason = pc_describe(der, key, report);

    if (reason == PC_KEY_OK)
        reason = is_packed(report->type) ? put_packed(key, report->type, out)
                                         : put_sealed(der->data, (size_t)der->size, out);
    EVP_PKEY_free(key);
    return reason;
}

/* Keeps nothing, so a process that only loads keys, as a server's master does, stays small. */
PRIVCALL_DEFINE(load, privcall_file, file, bool, has_passphrase, privcall_in, passphrase,
                privcall_out, report_out, privcall_out, sealed)
{
    struct pc_key_report report = {0};
    struct pc_der der;

    enum pc_reason reason =
        pc_key_file_read(file, has_passphrase ? &passphrase : NULL, &der, &report);
    if (reason == PC_KEY_OK)
        reason = put_key(&der, &report, sealed);
    pc_der_release(&der);
    ERR_clear_error();
    (void)privcall_put(report_out, &report, sizeof report);
    return reason;
}

static enum pc_reason use_cached_key(privcall_in sealed, const unsigned char *plain,
                                     const struct pc_key_request *request, struct pc_answer *answer)
{
    struct pc_lease *lease = pc_cache_borrow(sealed.data, plain, sealed.len - PC_SEAL_NAME_SIZE);

    if (lease == NULL)
        return PC_KEY_NO_MEMORY;
    enum pc_reason reason = pc_operate(lease, request, answer);
    pc_cache_return(lease);
    return reason;
}

static enum pc_reason unseal_and_operate(privcall_in sealed, const struct pc_key_request *request,
                                         struct pc_answer *answer)
{
    union {
        unsigned char plain[PC_SEAL_PLAIN_MAX];
        struct pc_ec_key ec;
    } key;

    if (!pc_has_sealed_size(sealed))
        return PC_KEY_LOST;
    enum pc_reason reason = pc_unseal(sealed, key.plain);
    if (reason == PC_KEY_OK)
        reason = key.ec.mark == PC_EC_MARK ? pc_ec_operate(&key.ec, sealed, request, answer)
                                           : use_cached_key(sealed, key.plain, request, answer);
    explicit_bzero(&key, sealed.len - PC_SEAL_NAME_SIZE);
    return reason;
}

static enum pc_reason operate(privcall_in sealed, const struct pc_key_request *request,
                              privcall_out out)
{
    struct pc_answer answer;

    answer.size = sizeof answer.data;
    answer.large = NULL;
    enum pc_reason reason = pc_ec_operate_again(sealed, request, &answer);
    if (reason == PC_KEY_LOST)
        reason = unseal_and_operate(sealed, request, &answer);
    if (reason == PC_KEY_OK)
        (void)privcall_put(out, answer.large != NULL ? answer.large : answer.data, answer.size);
    else
        ERR_clear_error();
    if (answer.large != NULL)
        OPENSSL_free(answer.large); /* which wipes it */
    /* A finished signature is no secret, and signing is what has to be fast. */
    if (request->action != PC_SIGN || reason != PC_KEY_OK)
        explicit_bzero(&answer, sizeof answer);
    return reason;
}

static enum pc_reason operate_with(privcall_in scheme, privcall_in sealed,
                                   struct pc_key_request *request, privcall_out out)
{
    if (scheme.len != sizeof request->scheme)
        return PC_KEY_BAD_SCHEME;
    memcpy(&request->scheme, scheme.data, scheme.len);
    return operate(sealed, request, out);
}

PRIVCALL_DEFINE(sign, privcall_in, sealed, privcall_in, scheme, privcall_in, input, privcall_in,
                context_string, privcall_out, signature)
{
    struct pc_key_request request = {PC_SIGN, .input = input, .label = context_string};

    return operate_with(scheme, sealed, &request, signature);
}

PRIVCALL_DEFINE(decrypt, privcall_in, sealed, privcall_in, scheme, privcall_in, input, privcall_in,
                label, privcall_out, message)
{
    struct pc_key_request request = {PC_DECRYPT, .input = input, .label = label};

    return operate_with(scheme, sealed, &request, message);
}

/* `peer` is an encoded public key. */
PRIVCALL_DEFINE(derive, privcall_in, sealed, privcall_in, peer, privcall_out, secret)
{
    return operate(sealed, &(struct pc_key_request){PC_DERIVE, .input = peer}, secret);
}

/* `line` gets the uint32_t that pc_secret_file_read() gives. */
PRIVCALL_DEFINE(load_secret, privcall_file, file, uint32_t, kind, privcall_out, line, privcall_out,
                sealed)
{
    struct pc_secret_keys keys;
    uint32_t number = 0;

    enum pc_reason reason = pc_secret_file_read(file, kind, &keys, &number);
    if (reason == PC_KEY_OK)
        reason = put_sealed((const unsigned char *)&keys, pc_secret_keys_size(&keys), sealed);
    explicit_bzero(&keys, sizeof keys);
    ERR_clear_error();
    (void)privcall_put(line, &number, sizeof number);
    return reason;
}

PRIVCALL_DEFINE(use_secret, privcall_in, sealed, uint32_t, action, privcall_in, scheme, privcall_in,
                input, privcall_in, label, privcall_out, out)
{
    struct pc_key_request request = {action, .input = input, .label = label};
    union {
        unsigned char plain[PC_SEAL_PLAIN_MAX];
        struct pc_secret_keys keys;
    } secret;

    if (!pc_has_sealed_size(sealed))
        return PC_KEY_LOST;
    if (scheme.len != sizeof request.scheme)
        return PC_KEY_BAD_SCHEME;
    memcpy(&request.scheme, scheme.data, scheme.len);
    enum pc_reason reason = pc_unseal(sealed, secret.plain);
    if (reason == PC_KEY_OK)
        reason = secret.plain[0] == PC_SECRET_MARK
                     ? pc_symmetric_operate(&secret.keys, &request, out)
                     : PC_KEY_BAD_SCHEME;
    explicit_bzero(&secret, sealed.len - PC_SEAL_NAME_SIZE);
    if (reason != PC_KEY_OK)
        ERR_clear_error();
    return reason;
}

/* Wipes the key from the cache. Gives the number of keys that remain there. */
PRIVCALL_DEFINE(forget, privcall_in, sealed)
{
    return (int64_t)(pc_cache_forget(sealed) + pc_ec_forget(sealed));
}
