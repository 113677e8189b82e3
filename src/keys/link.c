#include "keys/link.h"

#include <openssl/evp.h>
#include <stdbool.h>
#include <string.h>

#define VERSION          1
#define TAG_INTEGER      0x02
#define TAG_OCTET_STRING 0x04
#define TAG_SEQUENCE     0x30
#define MAX_HEADER_SIZE  4
#define BYTES_PER_LINE   48
#define DER_MAX          (PC_LINK_TEXT_MAX / 4 * 3)

struct span {
    const unsigned char *data;
    size_t size;
};

static bool is_space(unsigned char letter)
{
    return letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n';
}

static bool strip_armour(struct span *text)
{
    const size_t begin = strlen(PC_LINK_BEGIN);
    const size_t end = strlen(PC_LINK_END);

    while (text->size != 0 && is_space(text->data[text->size - 1]))
        text->size--;
    if (text->size < begin + end || memcmp(text->data, PC_LINK_BEGIN, begin) != 0 ||
        memcmp(text->data + text->size - end, PC_LINK_END, end) != 0)
        return false;
    *text = (struct span){text->data + begin, text->size - begin - end};
    return true;
}

/* Gives how many bytes four letters stand for, or 0 unless they are the one spelling of them. */
static size_t decode_group(const unsigned char letters[4], unsigned char bytes[3])
{
    unsigned char again[5];
    int size = 3 - (letters[3] == '=') - (letters[2] == '=');

    if (EVP_DecodeBlock(bytes, letters, 4) != 3 || EVP_EncodeBlock(again, bytes, size) != 4)
        return 0;
    return memcmp(again, letters, 4) == 0 ? (size_t)size : 0;
}

/* Gives 0 unless the text is the one spelling of its bytes, apart from white space. */
static size_t decode_base64(struct span text, unsigned char der[DER_MAX])
{
    unsigned char letters[4];
    size_t count = 0;
    size_t size = 0;

    for (size_t i = 0; i < text.size; i++) {
        if (is_space(text.data[i]))
            continue;
        letters[count++ % 4] = text.data[i];
        if (count % 4 != 0)
            continue;
        bool follows_padding = size % 3 != 0;
        size_t added = follows_padding ? 0 : decode_group(letters, der + size);
        if (added == 0)
            return 0;
        size += added;
    }
    return count % 4 == 0 ? size : 0;
}

static size_t put_header(unsigned char *out, unsigned char tag, size_t size)
{
    size_t used = 0;

    out[used++] = tag;
    if (size >= 0x80)
        out[used++] = size >= 0x100 ? 0x82 : 0x81;
    if (size >= 0x100)
        out[used++] = (unsigned char)(size >> 8);
    out[used++] = (unsigned char)size;
    return used;
}

/* Takes the next element off `rest`. Its length must be in the shortest form. */
static bool take(struct span *rest, unsigned char tag, struct span *content)
{
    unsigned char header[MAX_HEADER_SIZE] = {0};
    unsigned char expected[MAX_HEADER_SIZE];

    memcpy(header, rest->data, rest->size < sizeof header ? rest->size : sizeof header);
    size_t size = header[1];
    if (size >= 0x80)
        size = size == 0x81 ? header[2] : (size_t)header[2] << 8 | header[3];
    size_t used = put_header(expected, tag, size);
    if (used > rest->size || memcmp(header, expected, used) != 0 || size > rest->size - used)
        return false;
    *content = (struct span){rest->data + used, size};
    *rest = (struct span){content->data + size, rest->size - used - size};
    return true;
}

static bool is_valid_path(struct span path)
{
    return path.size != 0 && path.size < PC_LINK_PATH_SIZE && path.data[0] == '/' &&
           memchr(path.data, '\0', path.size) == NULL;
}

enum pc_reason pc_link_parse(const char *text, size_t size, char path[PC_LINK_PATH_SIZE])
{
    unsigned char der[DER_MAX];
    struct span body = {(const unsigned char *)text, size};
    struct span fields;
    struct span version;
    struct span name;

    if (size > PC_LINK_TEXT_MAX || !strip_armour(&body))
        return PC_KEY_LINK_DAMAGED;
    struct span rest = {der, decode_base64(body, der)};
    if (!take(&rest, TAG_SEQUENCE, &fields) || rest.size != 0 ||
        !take(&fields, TAG_INTEGER, &version) || version.size != 1 || version.data[0] == 0 ||
        version.data[0] >= 0x80)
        return PC_KEY_LINK_DAMAGED;
    if (version.data[0] != VERSION)
        return PC_KEY_LINK_TOO_NEW;
    if (!take(&fields, TAG_OCTET_STRING, &name) || fields.size != 0 || !is_valid_path(name))
        return PC_KEY_LINK_DAMAGED;
    memcpy(path, name.data, name.size);
    path[name.size] = '\0';
    return PC_KEY_OK;
}

static size_t encode(struct span path, unsigned char *der)
{
    unsigned char fields[3 + MAX_HEADER_SIZE] = {TAG_INTEGER, 1, VERSION};
    size_t fields_size = 3 + put_header(fields + 3, TAG_OCTET_STRING, path.size);
    size_t used = put_header(der, TAG_SEQUENCE, fields_size + path.size);

    memcpy(der + used, fields, fields_size);
    memcpy(der + used + fields_size, path.data, path.size);
    return used + fields_size + path.size;
}

size_t pc_link_format(const char *path, char text[PC_LINK_TEXT_MAX])
{
    unsigned char der[DER_MAX];
    struct span name = {(const unsigned char *)path, strlen(path)};

    if (!is_valid_path(name))
        return 0;
    size_t size = encode(name, der);
    char *end = stpcpy(text, PC_LINK_BEGIN "\n");
    for (size_t done = 0; done < size; done += BYTES_PER_LINE) {
        size_t count = size - done < BYTES_PER_LINE ? size - done : BYTES_PER_LINE;
        end += EVP_EncodeBlock((unsigned char *)end, der + done, (int)count);
        *end++ = '\n';
    }
    return (size_t)(stpcpy(end, PC_LINK_END "\n") - text);
}
