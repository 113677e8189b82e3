/* Does the same things with a plain key and with a link to it. See test_differential.py. */
#pragma once

#include <openssl/evp.h>
#include <stdbool.h>

#define COUNT(array) (sizeof(array) / sizeof(array)[0])
#define MAX_SETTINGS 8
#define RESULT_MAX   17100 /* a signature by SLH-DSA-SHA2-128f */

struct bytes {
    size_t size;
    unsigned char data[RESULT_MAX];
};

struct context {
    EVP_PKEY_CTX *key;
    EVP_MD_CTX *digest; /* owns `key`, unless it is NULL */
};

/* Each operation reads some of this. */
struct input {
    struct bytes message;
    struct bytes made; /* by the operation that this one undoes */
    EVP_PKEY *peer;
};

struct operation {
    const char *name;
    int (*start)(struct context *, EVP_PKEY *, const OSSL_PARAM[]);
    /* `*size` is the room going in. With no `out`, it asks for the size. */
    int (*act)(struct context *, const struct input *, unsigned char *out, size_t *size);
    const char *undoes;
    bool takes_digest;
};

/* The list ends with an entry that has no name. */
extern const struct operation operations[];
/* NULL, or an algorithm such as RSA-SHA256 for the operations that can be given one. */
extern EVP_SIGNATURE *algorithm;
/* Another key of the same type, if that type can derive. */
extern EVP_PKEY *stranger;
/* The secret of the last encapsulation. */
extern struct bytes encapsulated;

/* Settings are "name=value", with blanks between. `store` holds what `params` point to. */
void parse_settings(const char *settings, OSSL_PARAM params[MAX_SETTINGS],
                    struct bytes store[MAX_SETTINGS]);
/* The values to try, with blanks between, or NULL for a parameter that we do not know. */
const char *values_of(const char *name);
/* Settings that open the way to others. The list ends with NULL. */
extern const char *const bases[];
