/* libcrypto knows only the standard alphabet, so this translates on the way. */
#include "keys/vault/base64.h"

#include <ctype.h>
#include <openssl/evp.h>

size_t pc_base64_encode(const unsigned char *bytes, size_t size, unsigned char *text)
{
    size_t count = (size_t)EVP_EncodeBlock(text, bytes, (int)size);

    for (size_t i = 0; i < count; i++)
        text[i] = text[i] == '+' ? '-' : text[i] == '/' ? '_' : text[i];
    return count;
}

ssize_t pc_base64_decode(const char *text, size_t size, unsigned char *bytes)
{
    size_t count = 0;

    while (size != 0 && (text[size - 1] == '=' || isspace((unsigned char)text[size - 1])))
        size--;
    for (size_t i = 0; i < size; i++) {
        unsigned char digit = (unsigned char)text[i];
        if (isalnum(digit) || digit == '+' || digit == '/')
            bytes[count++] = digit;
        else if (digit == '-' || digit == '_')
            bytes[count++] = digit == '-' ? '+' : '/';
        else if (!isspace(digit))
            return -1;
    }
    if (count % 4 == 1)
        return -1;
    size_t decoded = count * 3 / 4;
    while (count % 4 != 0)
        bytes[count++] = 'A';
    /* The output never overtakes the input, so they can share a buffer. */
    return EVP_DecodeBlock(bytes, bytes, (int)count) < 0 ? -1 : (ssize_t)decoded;
}
