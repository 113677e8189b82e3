/* PKCS#1 v1.5 unpadding, which has no branches, against a plain reading of the same block. */
#include "fuzz/fuzz.h"
#include "keys/vault/pkcs1.h"

#include <openssl/rsa.h>

#define MIN_BYTES (PC_RSA_MIN_BITS / 8)

/* The message's offset, or 0 if the padding is bad. */
static size_t find_message(const struct pc_answer *block)
{
    const unsigned char *zero = memchr(block->data + 2, 0, block->size - 2);

    if (block->data[0] != 0 || block->data[1] != 2 || zero == NULL || zero < block->data + 10)
        return 0;
    return (size_t)(zero + 1 - block->data);
}

static struct pc_answer unpad(struct pc_answer block, int padding, uint32_t version)
{
    static EVP_PKEY *key; /* only seeds the made-up messages, so its size does not matter */
    const struct pc_key_request request = {.scheme = {.padding = padding, .tls_version = version},
                                           .input = {"ciphertext", 10}};
    struct pc_answer answer;

    if (key == NULL)
        key = EVP_RSA_gen(512);
    require(key != NULL && pc_pkcs1_unpad(key, &request, &block, &answer));
    return answer;
}

static bool is_end_of(const struct pc_answer *block, const struct pc_answer *answer)
{
    return memcmp(block->data + block->size - answer->size, answer->data, answer->size) == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    uint32_t version = (uint32_t)take_number(&input, 2);
    struct pc_answer block = {.size = input.size < MIN_BYTES ? MIN_BYTES : input.size};

    if (input.size > sizeof block.data)
        return 0;
    memcpy(block.data, input.data, input.size);
    size_t start = find_message(&block);

    struct pc_answer message = unpad(block, RSA_PKCS1_PADDING, 0);
    require(message.size <= block.size - 11);
    if (start != 0)
        require(message.size == block.size - start && is_end_of(&block, &message));
    else /* a short made-up message can match by chance */
        require(message.size < 16 || !is_end_of(&block, &message));

    struct pc_answer premaster = unpad(block, RSA_PKCS1_WITH_TLS_PADDING, version);
    bool is_good = start == block.size - PC_PREMASTER_SIZE &&
                   (uint32_t)(block.data[start] << 8 | block.data[start + 1]) == version;
    require(premaster.size == PC_PREMASTER_SIZE && is_end_of(&block, &premaster) == is_good);
    require((uint32_t)(premaster.data[0] << 8 | premaster.data[1]) == version);
    return 0;
}
