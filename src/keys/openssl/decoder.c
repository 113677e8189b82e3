/*
 * Reads link files, in OpenSSL's two steps. The first finds the PEM block. The second runs, inside
 * the first, only if the program wants a private key, and loads it. The first step reports the
 * second's failure, because OpenSSL's file store would discard it.
 */
#include "base/macros.h"
#include "keys/client/link.h"
#include "keys/client/record.h"
#include "keys/names.h"
#include "keys/openssl/algorithms.h"
#include "keys/openssl/fetch_order.h"
#include "keys/openssl/keydata.h"

#include <openssl/core_object.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define ANY_BEGIN       "-----BEGIN "
#define LINE_SIZE       256
#define TEXT_SIZE       (PC_LINK_TEXT_MAX + LINE_SIZE)

/* The structure that the first step passes to the second. */
#define LINK_STRUCTURE "PRIVCALL-LINK"

#define TRADITIONAL "provider=privcall,input=der,structure=type-specific"

/* This is too large for the stack, which has only 32 KiB in one of OpenSSL's async jobs. */
struct found_link {
    char text[TEXT_SIZE];
    struct pc_link parsed;
    OSSL_PASSPHRASE_CALLBACK *ask;
    void *ask_argument;
    struct pc_key_pair *key;
    bool is_passed_on;
    struct pc_failure failure;
};

static _Thread_local struct found_link *current_link;

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Stops at the first line of the next block, so it reads no secret of a plain PEM key. */
static const char *find_begin_line(const struct pc_provider *provider, OSSL_CORE_BIO *in,
                                   char line[LINE_SIZE])
{
    while (provider->read_line(in, line, LINE_SIZE) > 0) {
        const char *start =
            line + (starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
        start += strspn(start, " \t");
        if (starts_with(start, ANY_BEGIN))
            return start;
    }
    return "";
}

/* Reads even an outsize block to its end, or complaints about the rest would bury our error. */
static enum pc_reason read_link(const struct pc_provider *provider, OSSL_CORE_BIO *in,
                                char text[TEXT_SIZE], struct pc_link *parsed)
{
    size_t size = strlen(text);
    bool is_in_last_line = false;

    for (bool is_done = strstr(text, PC_LINK_END) != NULL; !is_done;) {
        char *line = text + (size < PC_LINK_TEXT_MAX ? size : PC_LINK_TEXT_MAX);
        int count = provider->read_line(in, line, LINE_SIZE);
        if (count <= 0)
            break;
        is_in_last_line |= memchr(line, '-', (size_t)count) != NULL;
        is_done = is_in_last_line && line[count - 1] == '\n';
        size = (size_t)(line - text) + (size_t)count;
    }
    return pc_link_parse(text, size, parsed);
}

static int wants_private_key(void *provider, int selection)
{
    (void)provider;
    return selection == 0 || pc_includes_private(selection);
}

/* If the default properties exclude us, a key would load, and each use would fail with no cause. */
static bool can_be_fetched(const struct pc_provider *provider)
{
    ERR_set_mark();
    EVP_SIGNATURE *signature = EVP_SIGNATURE_fetch(provider->library, PC_SIGNATURE_NAME, NULL);
    bool is_fetched = signature != NULL;

    ERR_pop_to_mark();
    EVP_SIGNATURE_free(signature);
    return is_fetched;
}

static int offer_link(const struct pc_provider *provider, struct found_link *link, int selection,
                      OSSL_CALLBACK *pass_on, void *argument)
{
    struct found_link *outer = current_link;
    int type = OSSL_OBJECT_PKEY;
    const OSSL_PARAM object[] = {
        OSSL_PARAM_construct_int(OSSL_OBJECT_PARAM_TYPE, &type),
        OSSL_PARAM_construct_utf8_string(OSSL_OBJECT_PARAM_DATA_STRUCTURE, LINK_STRUCTURE, 0),
        OSSL_PARAM_construct_octet_string(OSSL_OBJECT_PARAM_DATA, link->parsed.path,
                                          strlen(link->parsed.path)),
        OSSL_PARAM_END,
    };

    current_link = link;
    int result = pass_on(object, argument);
    current_link = outer;
    if (link->failure.reason != PC_KEY_OK)
        return pc_raise(provider, &link->failure);
    /* From OpenSSL 3.5 on, default properties that exclude us keep the loaders from running. */
    if (link->key == NULL && wants_private_key(NULL, selection) && !can_be_fetched(provider))
        return pc_raise_reason(provider, PC_KEY_EXCLUDED, NULL);
    if (!link->is_passed_on && pc_includes_private(selection))
        return pc_raise_reason(provider, PC_KEY_NOT_ASKED_FOR, NULL);
    return result;
}

static void free_link(struct found_link *link)
{
    pc_key_pair_release(link->key);
    OPENSSL_cleanse(link, sizeof *link); /* a service link has a token */
    free(link);
}

/* Reads no further than the block's version, so it reads no secret of a plain key. */
static bool starts_as_service_link(const struct pc_provider *provider, OSSL_CORE_BIO *in)
{
    unsigned char der[PC_LINK_DER_START];
    char text[sizeof der / 3 * 4 + 1];

    return provider->read_line(in, text, sizeof text) == sizeof text - 1 &&
           EVP_DecodeBlock(der, (const unsigned char *)text, sizeof text - 1) == sizeof der &&
           pc_der_starts_as_service_link(der);
}

static int find_link(void *provider, OSSL_CORE_BIO *in, int selection, OSSL_CALLBACK *pass_on,
                     void *argument, OSSL_PASSPHRASE_CALLBACK *ask, void *ask_argument)
{
    char line[LINE_SIZE];
    const char *begin = find_begin_line(provider, in, line);

    (void)ask, (void)ask_argument;
    if (!starts_with(begin, PC_LINK_BEGIN)) {
        if (strstr(begin, "PRIVATE KEY-----") != NULL && !starts_as_service_link(provider, in))
            pc_record_plain_key();
        explicit_bzero(line, sizeof line); /* the file may have been a key in DER */
        return 1;
    }
    struct found_link *link = calloc(1, sizeof *link);
    if (link == NULL)
        return pc_raise_reason(provider, PC_KEY_NO_MEMORY, NULL);
    memcpy(link->text, begin, strlen(begin) + 1);
    enum pc_reason reason = read_link(provider, in, link->text, &link->parsed);
    int result = reason == PC_KEY_OK ? offer_link(provider, link, selection, pass_on, argument)
                                     : pc_raise_reason(provider, reason, NULL);
    free_link(link);
    return result;
}

/*
 * OpenSSH takes the private numbers from a legacy accessor and uses them unchecked, so it crashes
 * whether it gets the public half or nothing. Only a failed load gives it an error.
 */
static bool is_openssh(void)
{
    static const char *const names[] = {"ssh", "ssh-add", "ssh-keygen", "sshd", "sshd-session"};
    const char *path = (const char *)getauxval(AT_EXECFN);

    for (size_t i = 0; path != NULL && i < PC_COUNT(names); i++)
        if (strcmp(basename(path), names[i]) == 0)
            return true;
    return false;
}

static enum pc_reason why_links_are_refused(const struct pc_provider *provider,
                                            const struct pc_link *link)
{
    /* With a file link, its caller would gain the use of keys that only the program can read. */
    if (!link->is_service && getauxval(AT_SECURE) != 0)
        return PC_KEY_SET_UID;
    if (!link->is_service && provider->refuses_file_links)
        return PC_KEY_FILE_LINK_REFUSED;
    /* An uploader's own service could hold up each handshake until its time-out. */
    if (link->is_service && provider->refuses_file_links &&
        !pc_service_is_trusted(&link->service.address))
        return PC_KEY_SERVICE_REFUSED;
    if (is_openssh())
        return PC_KEY_PROGRAM_UNSUPPORTED;
    return can_be_fetched(provider) ? PC_KEY_OK : PC_KEY_EXCLUDED;
}

static bool ask_program(void *argument, char *passphrase, size_t room, size_t *size)
{
    struct found_link *link = argument;
    const OSSL_PARAM about[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_PASSPHRASE_PARAM_INFO, link->parsed.path, 0),
        OSSL_PARAM_END,
    };

    return link->ask != NULL && link->ask(passphrase, room, size, about, link->ask_argument);
}

static bool load_once(const struct pc_provider *provider, struct found_link *link)
{
    if (link->key != NULL || link->failure.reason != PC_KEY_OK)
        return link->key != NULL;
    link->failure.reason = why_links_are_refused(provider, &link->parsed);
    if (link->failure.reason != PC_KEY_OK)
        return false;
    current_link = NULL; /* `ask` is the program's code, and may decode keys of its own */
    link->key =
        pc_key_pair_load(provider->library, &link->parsed, ask_program, link, &link->failure);
    current_link = link;
    return link->key != NULL;
}

/*
 * A link does not tell its key's type. So the first loader to run loads the key, and the loader for
 * the key's type passes it on.
 */
static int load_link(enum pc_key_type key_type, struct pc_provider *provider,
                     OSSL_CALLBACK *pass_on, void *argument, OSSL_PASSPHRASE_CALLBACK *ask,
                     void *ask_argument)
{
    struct found_link *link = current_link;
    int type = OSSL_OBJECT_PKEY;

    if (link == NULL)
        return 1;
    link->ask = ask;
    link->ask_argument = ask_argument;
    if (!load_once(provider, link))
        return 0;
    if (link->key->type != key_type)
        return 1;
    struct pc_keydata keydata = {.provider = provider, .type = key_type, .key = link->key};
    const OSSL_PARAM object[] = {
        OSSL_PARAM_construct_int(OSSL_OBJECT_PARAM_TYPE, &type),
        OSSL_PARAM_construct_utf8_string(OSSL_OBJECT_PARAM_DATA_TYPE,
                                         (char *)pc_key_type_names[key_type], 0),
        OSSL_PARAM_construct_octet_string(OSSL_OBJECT_PARAM_REFERENCE, &keydata, sizeof keydata),
        OSSL_PARAM_END,
    };
    pc_cache_others_first(provider, key_type);
    link->is_passed_on = true;
    current_link = NULL;
    return pass_on(object, argument);
}

/*
 * Some programs pick PEM blocks by label, and hand OpenSSL only the DER. For them, a service link
 * may bear a traditional key's label. A file link may not, since its DER could be an EC key's.
 */
static int load_relabelled(enum pc_key_type key_type, struct pc_provider *provider,
                           OSSL_CORE_BIO *in, OSSL_CALLBACK *pass_on, void *argument,
                           OSSL_PASSPHRASE_CALLBACK *ask, void *ask_argument)
{
    OSSL_FUNC_BIO_read_ex_fn *read_bytes = PC_FIND(provider->core, BIO_READ_EX, BIO_read_ex);
    unsigned char der[PC_SERVICE_LINK_DER_MAX];
    size_t size;
    int result = 1;

    /* Most keys that come here are plain ones, of which only the start may be read. */
    if (read_bytes == NULL || !read_bytes(in, der, PC_LINK_DER_START, &size) ||
        size != PC_LINK_DER_START || !pc_der_starts_as_service_link(der))
        return 1;
    struct found_link *link = calloc(1, sizeof *link);
    if (link == NULL)
        return pc_raise_reason(provider, PC_KEY_NO_MEMORY, NULL);
    if (read_bytes(in, der + PC_LINK_DER_START, sizeof der - PC_LINK_DER_START, &size) &&
        pc_service_link_parse_der(der, PC_LINK_DER_START + size, &link->parsed)) {
        struct found_link *outer = current_link;
        current_link = link;
        result = load_link(key_type, provider, pass_on, argument, ask, ask_argument);
        current_link = outer;
    }
    explicit_bzero(der, sizeof der);
    if (link->failure.reason != PC_KEY_OK)
        result = pc_raise(provider, &link->failure);
    free_link(link);
    return result;
}

static const OSSL_DISPATCH finder[] = {
    PC_FUNCTION(DECODER_NEWCTX, pc_codec_new),
    PC_FUNCTION(DECODER_FREECTX, pc_codec_free),
    PC_FUNCTION(DECODER_DECODE, find_link),
    {0},
};

#define DECODER(name, load, ...)                                                                   \
    static int decode_##name(void *provider, OSSL_CORE_BIO *in, int selection,                     \
                             OSSL_CALLBACK *pass_on, void *argument,                               \
                             OSSL_PASSPHRASE_CALLBACK *ask, void *ask_argument)                    \
    {                                                                                              \
        (void)in, (void)selection;                                                                 \
        return load(__VA_ARGS__, pass_on, argument, ask, ask_argument);                            \
    }                                                                                              \
    static const OSSL_DISPATCH name[] = {                                                          \
        PC_FUNCTION(DECODER_NEWCTX, pc_codec_new),                                                 \
        PC_FUNCTION(DECODER_FREECTX, pc_codec_free),                                               \
        PC_FUNCTION(DECODER_DOES_SELECTION, wants_private_key),                                    \
        PC_FUNCTION(DECODER_DECODE, decode_##name),                                                \
        {0},                                                                                       \
    };
#define LOADER(type, names) DECODER(loader_##type, load_link, PC_KEY_##type, provider)
PC_EACH_KEY_TYPE(LOADER)
DECODER(relabelled_rsa, load_relabelled, PC_KEY_RSA, provider, in)
DECODER(relabelled_ec, load_relabelled, PC_KEY_EC, provider, in)

#define ALGORITHM(type, names)                                                                     \
    {names, "provider=privcall,input=der,structure=" LINK_STRUCTURE, loader_##type,                \
     "loads a linked key into the vault"},

const OSSL_ALGORITHM pc_decoders[] = {
    PC_EACH_KEY_TYPE(ALGORITHM) /* first, as algorithms.h says */
    {"RSA", TRADITIONAL, relabelled_rsa, "loads a relabelled service link"},
    {"EC", TRADITIONAL, relabelled_ec, "loads a relabelled service link"},
    {"DER", "provider=privcall,input=pem", finder, "finds a key link"},
    {0},
};
