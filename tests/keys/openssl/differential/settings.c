/* The values to try for each parameter. "#7" is a number, "*7" that many bytes, and the rest text.
 */
#include "differential.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGESTS    "SHA1 SHA512 SHA3-256 SHAKE256 KECCAK-256 unheard-of"
#define LIST_SIZE  2048
#define PROPERTIES "provider=default provider=none"

const char *const bases[] = {
    "",
    "digest=SHA256",
    "digest=SHA384 pad-mode=pss",
    "digest=SHA256 pad-mode=x931",
    "pad-mode=none",
    "digest=SHA256 nonce-type=#1",
    "instance=Ed25519ctx context-string=*3",
    "distid=*5",
    "tls-version=#772",
    "instance=Ed25519ph",
    "instance=Ed448ph",
    "deterministic=#1 context-string=*3",
    "pad-mode=oaep",
    "pad-mode=oaep digest=SHA256 mgf1-digest=SHA384 oaep-label=*5",
    "pad-mode=#7 tls-client-version=#771",
    "pad-mode=#7 tls-client-version=#770 tls-negotiated-version=#771",
    "kdf-type=X963KDF kdf-digest=SHA256 kdf-outlen=#40",
    "operation=RSASVE",
    "operation=DHKEM",
    NULL,
};

static void add_digest(EVP_MD *digest, void *list)
{
    size_t used = strlen(list);

    /* OpenSSL 4.0 crashes when it pads with this one, for any key. */
    if (!EVP_MD_is_a(digest, "ML-DSA-MU"))
        (void)snprintf((char *)list + used, LIST_SIZE - used, " %s", EVP_MD_get0_name(digest));
}

const char *values_of(const char *name)
{
    static const char *const table[][2] = {
        {"context-string", "*0 *1 *255 *256 #1"},
        {"deterministic", "#0 #1 #2"},
        {"digest-props", PROPERTIES},
        {"digest-size", "#0 #20 #32"},
        {"distid", "*0 *1 *1000 text"},
        {"ecdh-cofactor-mode", "#-1 #0 #1 #2"},
        {"engine", "unheard-of"},
        {"ikme", "*0 *8 *32 *66"},
        {"implicit-rejection", "#0 #1 #2"},
        {"instance", "Ed25519 ed25519CTX Ed25519ph Ed448 Ed448ph unheard-of"},
        {"kat", "#0 #1"},
        {"kdf-digest", DIGESTS},
        {"kdf-digest-props", PROPERTIES},
        {"kdf-outlen", "#0 #1 #1000"},
        {"kdf-type", "X963KDF HKDF"},
        {"kdf-ukm", "*0 *1 *1000"},
        {"message-encoding", "#0 #1"},
        {"mgf1-digest", DIGESTS},
        {"mgf1-properties", PROPERTIES},
        {"mu", "#0 #1"},
        {"nonce-type", "#0 #1 #2"},
        {"oaep-label", "*0 *1 *1000"},
        {"operation", "RSASVE DHKEM unheard-of"},
        {"pad-mode", "none pkcs1 oaep x931 pss unheard-of #0 #1 #2 #3 #4 #5 #6 #7 #8"},
        {"properties", PROPERTIES},
        {"saltlen", "digest max auto auto-digestmax 20 #-5 #-4 #-3 #-2 #-1 #0 #64 #206 #207"},
        {"signature", "*64"},
        {"test-entropy", "*16 *32"},
        {"tls-client-version", "#0 #769 #771"},
        {"tls-negotiated-version", "#0 #769 #771"},
        {"tls-version", "#0 #771 #772 #773"},
        {"unlisted", "#1"},
    };
    static char digests[LIST_SIZE];

    if (digests[0] == '\0')
        EVP_MD_do_all_provided(NULL, add_digest,
                               memcpy(digests, "unheard-of", sizeof "unheard-of"));
    if (strcmp(name, "digest") == 0)
        return digests;
    for (size_t i = 0; i < COUNT(table); i++)
        if (strcmp(name, table[i][0]) == 0)
            return table[i][1];
    return NULL;
}

static OSSL_PARAM parse_setting(char *text)
{
    static unsigned char filler[1000] = "filler";
    char *value = strchr(text, '=');

    *value++ = '\0';
    int number = (int)strtol(value + 1, NULL, 10);
    if (value[0] == '*')
        return OSSL_PARAM_construct_octet_string(text, filler, (size_t)number);
    if (value[0] != '#')
        return OSSL_PARAM_construct_utf8_string(text, value, 0);
    return OSSL_PARAM_construct_int(text, memcpy(text + 512, &number, sizeof number));
}

/* A later setting replaces an earlier one of the same name. */
void parse_settings(const char *settings, OSSL_PARAM params[MAX_SETTINGS],
                    struct bytes store[MAX_SETTINGS])
{
    int used;

    memset(params, 0, MAX_SETTINGS * sizeof *params);
    for (size_t count = 0; sscanf(settings, "%99s%n", (char *)store->data, &used) == 1;
         settings += used, store++) {
        OSSL_PARAM param = parse_setting((char *)store->data);
        OSSL_PARAM *earlier = OSSL_PARAM_locate(params, param.key);
        *(earlier != NULL ? earlier : &params[count++]) = param;
    }
}
