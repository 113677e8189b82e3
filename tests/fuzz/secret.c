/* A secret's file of each kind. What follows its first NUL is also tried as a token. */
#include "fuzz/fuzz.h"
#include "keys/vault/symmetric.h"

#include <openssl/err.h>

struct privcall_sink {
    size_t size;
    char bytes[1 << 16];
};

size_t privcall_sink_room(const struct privcall_sink *sink)
{
    return sizeof sink->bytes - sink->size;
}

int privcall_sink_put(struct privcall_sink *sink, const void *bytes, size_t count)
{
    require(count <= privcall_sink_room(sink));
    memcpy(sink->bytes + sink->size, bytes, count);
    sink->size += count;
    return 0;
}

static enum pc_reason operate(const struct pc_secret_keys *keys, enum pc_key_action action,
                              privcall_in input, struct privcall_sink *sink)
{
    bool has_timestamp = keys->kind == PRIVCALL_FERNET && action == PC_ENCRYPT;
    const struct pc_key_request request = {
        action, {.digest = PRIVCALL_SHA512}, input, {"12345678", has_timestamp ? 8 : 0}};

    sink->size = 0;
    return pc_symmetric_operate(keys, &request, (privcall_out){sink});
}

static void use(const struct pc_secret_keys *keys, privcall_in rest)
{
    static struct privcall_sink first, second;

    if (keys->kind == PRIVCALL_HMAC) {
        require(operate(keys, PC_SIGN_WITH_ALL, rest, &first) == PC_KEY_OK && first.size != 0);
        return;
    }
    (void)operate(keys, PC_DECRYPT, rest, &first);
    if (operate(keys, PC_ENCRYPT, rest, &first) == PC_KEY_NO_ROOM)
        return;
    require(operate(keys, PC_DECRYPT, (privcall_in){first.bytes, first.size}, &second) ==
            PC_KEY_OK);
    require(second.size == rest.len && memcmp(second.bytes, rest.data, rest.len) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool has_started;
    char *text = calloc(1, size + 1);
    struct pc_secret_keys keys;
    uint32_t line = 0;

    require(text != NULL && (has_started || (has_started = pc_symmetric_start())));
    size_t first = strlen(memcpy(text, data, size));
    privcall_in rest = {text + first + (first < size), size - first - (first < size)};
    for (uint32_t kind = PRIVCALL_HMAC; kind <= PRIVCALL_AES_GCM; kind++) {
        if (pc_secret_file_read((privcall_file){text, first}, kind, &keys, &line) == PC_KEY_OK)
            use(&keys, rest);
        if (pc_secret_file_read((privcall_file){text, size}, kind, &keys, &line) == PC_KEY_OK)
            require(pc_secret_keys_size(&keys) <= sizeof keys);
    }
    ERR_clear_error();
    free(text);
    return 0;
}
