/*
 * Any line would do as an HMAC key, and each key verifies. So a comment or a stray word that passed
 * for a key would let anyone forge who guessed it, and what is unclear is refused.
 */
#include "keys/vault/secret_file.h"

#include "keys/vault/base64.h"

#include <ctype.h>
#include <openssl/asn1.h>
#include <openssl/crypto.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BASE64_PREFIX   "base64:"
#define SHORTEST_CLEAR  16
#define FEWEST_DISTINCT 6
#define LINE_MAX_SIZE   (2 * PC_SECRET_KEY_MAX)

struct reader {
    struct pc_secret_keys *keys;
    size_t key_count;
    size_t key_bytes;
    uint32_t line;
    uint32_t unclear_line; /* the first, or 0 */
    uint32_t wrapped_line; /* where the last key would go on, if a tool has wrapped its base64 */
};

static bool take_prefix(privcall_in *text, const char *prefix)
{
    size_t size = strlen(prefix);

    if (text->len < size || memcmp(text->data, prefix, size) != 0)
        return false;
    *text = (privcall_in){text->data + size, text->len - size};
    return true;
}

static enum pc_reason refuse_key(const struct reader *reader)
{
    if (reader->keys->kind == PRIVCALL_HMAC)
        return PC_KEY_SECRET_NOT_BASE64;
    return reader->keys->kind == PRIVCALL_FERNET ? PC_KEY_SECRET_NOT_FERNET : PC_KEY_SECRET_NOT_AES;
}

static enum pc_reason add_key(struct reader *reader, const void *key, size_t size)
{
    struct pc_secret_keys *keys = reader->keys;
    const uint16_t stored_size = (uint16_t)size;

    if (keys->kind == PRIVCALL_HMAC ? size == 0
                                    : size != 32 && (size != 16 || keys->kind == PRIVCALL_FERNET))
        return refuse_key(reader);
    reader->key_bytes += size;
    if (++reader->key_count > PC_SECRET_KEYS_MAX || size > PC_SECRET_KEY_MAX ||
        reader->key_bytes > PC_SECRET_BYTES_MAX)
        return PC_KEY_SECRET_TOO_BIG;
    memcpy(mempcpy(keys->list + keys->used, &stored_size, sizeof stored_size), key, size);
    keys->used += sizeof stored_size + size;
    return PC_KEY_OK;
}

static enum pc_reason add_encoded_key(struct reader *reader, privcall_in text, bool may_be_hex)
{
    unsigned char key[LINE_MAX_SIZE + 3];
    char digits[LINE_MAX_SIZE + 1];
    size_t size = 0;

    if (text.len > LINE_MAX_SIZE)
        return reader->keys->kind == PRIVCALL_HMAC ? PC_KEY_SECRET_TOO_BIG : refuse_key(reader);
    *(char *)mempcpy(digits, text.data, text.len) = '\0';
    if (!may_be_hex || !OPENSSL_hexstr2buf_ex(key, sizeof key, &size, digits, '\0')) {
        ssize_t decoded = pc_base64_decode(text.data, text.len, key);
        size = decoded > 0 ? (size_t)decoded : 0;
    }
    enum pc_reason reason = add_key(reader, key, size);
    OPENSSL_cleanse(key, sizeof key);
    OPENSSL_cleanse(digits, sizeof digits);
    return reason;
}

static privcall_in trim(privcall_in text)
{
    while (take_prefix(&text, BYTE_ORDER_MARK) || take_prefix(&text, " ") ||
           take_prefix(&text, "\t"))
        continue;
    while (text.len != 0 && isblank((unsigned char)text.data[text.len - 1]))
        text.len--;
    return text;
}

static bool has(privcall_in text, const char *part)
{
    return memmem(text.data, text.len, part, strlen(part)) != NULL;
}

static bool is_varied(privcall_in key)
{
    size_t distinct = 0;

    for (size_t i = 0; i < key.len && distinct < FEWEST_DISTINCT; i++)
        distinct += memchr(key.data, key.data[i], i) == NULL;
    return distinct == FEWEST_DISTINCT;
}

static bool has_blank(privcall_in line)
{
    return has(line, " ") || has(line, "\t");
}

/* Django's keys may start with #, and have no space. */
static bool is_comment(const struct reader *reader, privcall_in line)
{
    return line.data[0] == '#' &&
           (reader->keys->kind != PRIVCALL_HMAC || line.len == 1 || has_blank(line));
}

static enum pc_reason add_hmac_key(struct reader *reader, privcall_in line)
{
    if (reader->line == reader->wrapped_line)
        return PC_KEY_SECRET_NOT_BASE64;
    enum pc_reason reason = add_key(reader, line.data, line.len);
    if (reason == PC_KEY_OK && reader->unclear_line == 0 &&
        (line.len < SHORTEST_CLEAR || line.data[0] == '#' || has_blank(line) || has(line, ":") ||
         !is_varied(line)))
        reader->unclear_line = reader->line;
    return reason;
}

static enum pc_reason read_line(struct reader *reader, privcall_in line)
{
    /* MACs under the lines of a private key, some of them short, could give that key away. */
    if (has(line, "-----BEGIN"))
        return has(line, PC_LINK_LABEL) && reader->key_count == 0 ? PC_KEY_IS_LINK
                                                                  : PC_KEY_SECRET_IS_PEM;
    if (line.len == 0 || is_comment(reader, line))
        return PC_KEY_OK;
    if (has(line, BYTE_ORDER_MARK))
        return PC_KEY_SECRET_NOT_TEXT;
    if (take_prefix(&line, BASE64_PREFIX)) {
        if ((line.len == 64 || line.len == 76) && !has(line, "="))
            reader->wrapped_line = reader->line + 1;
        return add_encoded_key(reader, line, false);
    }
    if (reader->keys->kind == PRIVCALL_HMAC)
        return add_hmac_key(reader, line);
    return add_encoded_key(reader, line, reader->keys->kind == PRIVCALL_AES_GCM);
}

/* The text has a NUL after it, and none inside. */
static enum pc_reason read_lines(struct reader *reader, const char *text)
{
    for (reader->line = 1; *text != '\0'; reader->line++) {
        size_t size = strcspn(text, "\r\n");
        enum pc_reason reason = read_line(reader, trim((privcall_in){text, size}));
        if (reason != PC_KEY_OK)
            return reason;
        text += size + (text[size] != '\0') + (strncmp(text + size, "\r\n", 2) == 0);
    }
    reader->line = reader->unclear_line;
    if (reader->line != 0 && reader->key_count > 1)
        return PC_KEY_SECRET_UNCLEAR;
    return reader->key_count != 0 ? PC_KEY_OK : PC_KEY_FILE_EMPTY;
}

/* Pasting brings no-break and zero-width spaces, which would silently make another key. */
static bool is_visible(unsigned long character)
{
    if (character < ' ')
        return character == '\t' || character == '\n' || character == '\r';
    return (character < 0x7f || character > 0xa0) && character != 0xad &&
           (character < 0x2000 || character > 0x200f) &&
           (character < 0x2028 || character > 0x202f) && character != 0x2060 && character != 0x3000;
}

static bool is_text(privcall_file file)
{
    const unsigned char *bytes = (const unsigned char *)file.data;
    unsigned long character;

    for (size_t done = 0; done < file.len;) {
        int size = UTF8_getc(bytes + done, (int)(file.len - done), &character);
        if (size <= 0 || !is_visible(character))
            return false;
        done += (size_t)size;
    }
    return true;
}

/* Damaged text must not pass for a binary key. Zeros do not count, since UTF-16 has them. */
static bool is_binary_key(privcall_file file)
{
    size_t count = 0;

    if (file.len != 16 && file.len != 32 && file.len != 64)
        return false;
    for (size_t i = 0; i < file.len; i++) {
        unsigned char byte = (unsigned char)file.data[i];
        count += byte != 0 && (byte > '~' || !is_visible(byte));
    }
    return count >= file.len / 4 && is_varied((privcall_in){file.data, file.len});
}

enum pc_reason pc_secret_file_read(privcall_file file, uint32_t kind, struct pc_secret_keys *keys,
                                   uint32_t *line)
{
    struct reader reader = {.keys = keys};

    *keys = (struct pc_secret_keys){.mark = PC_SECRET_MARK, .kind = (uint8_t)kind};
    if (kind < PRIVCALL_HMAC || kind > PRIVCALL_AES_GCM)
        return PC_KEY_BAD_SCHEME;
    if (file.len > PC_KEY_FILE_MAX)
        return PC_KEY_FILE_TOO_BIG;
    if (!is_text(file))
        return is_binary_key(file) ? add_key(&reader, file.data, file.len) : PC_KEY_SECRET_NOT_TEXT;
    enum pc_reason reason = read_lines(&reader, file.data);
    *line = reader.line;
    return reason;
}
