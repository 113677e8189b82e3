/*
 * Reads and writes link files. Apart from white space, only the text that we write is a link.
 * PEM_read_bio_ex and the d2i functions would also accept headers, stray bits in the base64 and
 * BER, so reading uses the functions beneath them, and checks each result.
 */
#include "keys/client/link.h"

#include <endian.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

#define FILE_VERSION    1
#define SERVICE_VERSION 2
#define MAX_VERSION     127 /* the largest INTEGER of one byte */
#define DER_MAX         (PC_LINK_TEXT_MAX / 4 * 3)

struct span {
    const unsigned char *data;
    size_t size;
};

static bool is_space(unsigned char character)
{
    return character == ' ' || character == '\t' || character == '\r' || character == '\n';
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

/* Gives how many bytes four base64 digits stand for, or 0 if libcrypto would write other digits. */
static size_t decode_group(const unsigned char digits[4], unsigned char bytes[3])
{
    unsigned char again[5];
    int size = 3 - (digits[3] == '=') - (digits[2] == '=');

    if (EVP_DecodeBlock(bytes, digits, 4) != 3 || EVP_EncodeBlock(again, bytes, size) != 4)
        return 0;
    return memcmp(again, digits, 4) == 0 ? (size_t)size : 0;
}

/* Skips white space. Gives the number of bytes, or 0 for a bad group or padding in the middle. */
static size_t decode_base64(struct span text, unsigned char der[DER_MAX])
{
    unsigned char digits[4];
    size_t count = 0;
    size_t size = 0;

    for (size_t i = 0; i < text.size; i++) {
        if (is_space(text.data[i]))
            continue;
        digits[count++ % 4] = text.data[i];
        if (count % 4 != 0)
            continue;
        bool follows_padding = size % 3 != 0;
        size_t added = follows_padding ? 0 : decode_group(digits, der + size);
        if (added == 0)
            return 0;
        size += added;
    }
    return count % 4 == 0 ? size : 0;
}

/* Takes the next element off `rest`. Its header must be in the shortest form. */
static bool take(struct span *rest, int tag, struct span *content)
{
    const unsigned char *next = rest->data;
    long size = 0;
    int found;
    int class;

    ERR_set_mark();
    int form = ASN1_get_object(&next, &size, &found, &class, (long)rest->size);
    ERR_pop_to_mark();
    if (form != (tag == V_ASN1_SEQUENCE ? V_ASN1_CONSTRUCTED : 0) || found != tag ||
        class != V_ASN1_UNIVERSAL)
        return false;
    long whole = (next - rest->data) + size;
    if (whole != ASN1_object_size(0, (int)size, tag))
        return false;
    *content = (struct span){next, (size_t)size};
    *rest = (struct span){next + size, rest->size - (size_t)whole};
    return true;
}

static bool is_valid_path(struct span path, size_t room)
{
    return path.size != 0 && path.size < room && path.data[0] == '/' &&
           memchr(path.data, '\0', path.size) == NULL;
}

static bool take_path(struct span *fields, char *path, size_t room)
{
    struct span name;

    if (!take(fields, V_ASN1_OCTET_STRING, &name) || !is_valid_path(name, room))
        return false;
    *(char *)mempcpy(path, name.data, name.size) = '\0';
    return true;
}

static bool take_bytes(struct span *fields, void *bytes, size_t size)
{
    struct span found;

    if (!take(fields, V_ASN1_OCTET_STRING, &found) || found.size != size)
        return false;
    memcpy(bytes, found.data, size);
    return true;
}

static bool take_service(struct span *fields, struct pc_link *link)
{
    struct pc_service_address *address = &link->service.address;
    struct pc_link_proof *proof = &link->service.proof;

    *address = (struct pc_service_address){0};
    if (!take_path(fields, address->path, sizeof address->path) ||
        !take_bytes(fields, &address->user, sizeof address->user))
        return false;
    address->user = be32toh(address->user);
    memcpy(link->path, address->path, sizeof address->path);
    return take_bytes(fields, proof->id, sizeof proof->id) &&
           take_bytes(fields, proof->token, sizeof proof->token);
}

static enum pc_reason parse_der(struct span rest, struct pc_link *link)
{
    struct span fields;
    struct span version;

    if (!take(&rest, V_ASN1_SEQUENCE, &fields) || rest.size != 0 ||
        !take(&fields, V_ASN1_INTEGER, &version) || version.size != 1 || version.data[0] == 0 ||
        version.data[0] > MAX_VERSION)
        return PC_KEY_LINK_DAMAGED;
    if (version.data[0] > SERVICE_VERSION)
        return PC_KEY_LINK_TOO_NEW;
    link->is_service = version.data[0] == SERVICE_VERSION;
    bool is_taken = link->is_service ? take_service(&fields, link)
                                     : take_path(&fields, link->path, sizeof link->path);
    return is_taken && fields.size == 0 ? PC_KEY_OK : PC_KEY_LINK_DAMAGED;
}

enum pc_reason pc_link_parse(const char *text, size_t size, struct pc_link *link)
{
    unsigned char der[DER_MAX];
    struct span body = {(const unsigned char *)text, size};

    if (size > PC_LINK_TEXT_MAX || !strip_armour(&body))
        return PC_KEY_LINK_DAMAGED;
    return parse_der((struct span){der, decode_base64(body, der)}, link);
}

bool pc_service_link_parse_der(const unsigned char *der, size_t size, struct pc_link *link)
{
    return parse_der((struct span){der, size}, link) == PC_KEY_OK && link->is_service;
}

bool pc_der_starts_as_service_link(const unsigned char start[PC_LINK_DER_START])
{
    static const unsigned char version[] = {V_ASN1_INTEGER, 1, SERVICE_VERSION};

    return memcmp(start + (start[1] < 0x80 ? 2 : 3), version, sizeof version) == 0;
}

enum pc_reason pc_link_find(const char *text, size_t size, struct pc_link *link)
{
    const char *begin = memmem(text, size, PC_LINK_BEGIN, strlen(PC_LINK_BEGIN));

    if (begin == NULL)
        return PC_KEY_NOT_FOUND;
    const char *end =
        memmem(begin, size - (size_t)(begin - text), PC_LINK_END, strlen(PC_LINK_END));
    if (end == NULL)
        return PC_KEY_LINK_DAMAGED;
    return pc_link_parse(begin, (size_t)(end - begin) + strlen(PC_LINK_END), link);
}

static long encode(int version, const struct span *strings, size_t count,
                   unsigned char der[DER_MAX])
{
    int fields_size = ASN1_object_size(0, 1, V_ASN1_INTEGER);
    unsigned char *end = der;

    for (size_t i = 0; i < count; i++)
        fields_size += ASN1_object_size(0, (int)strings[i].size, V_ASN1_OCTET_STRING);
    ASN1_put_object(&end, 1, fields_size, V_ASN1_SEQUENCE, V_ASN1_UNIVERSAL);
    ASN1_put_object(&end, 0, 1, V_ASN1_INTEGER, V_ASN1_UNIVERSAL);
    *end++ = (unsigned char)version;
    for (size_t i = 0; i < count; i++) {
        ASN1_put_object(&end, 0, (int)strings[i].size, V_ASN1_OCTET_STRING, V_ASN1_UNIVERSAL);
        end = mempcpy(end, strings[i].data, strings[i].size);
    }
    return end - der;
}

static size_t format(int version, const struct span *strings, size_t count,
                     char text[PC_LINK_TEXT_MAX])
{
    unsigned char der[DER_MAX];
    BIO *out = BIO_new(BIO_s_mem());
    size_t size = 0;

    if (out != NULL &&
        PEM_write_bio(out, PC_LINK_LABEL, "", der, encode(version, strings, count, der)) > 0 &&
        BIO_read_ex(out, text, PC_LINK_TEXT_MAX - 1, &size))
        text[size] = '\0';
    BIO_free(out);
    return size;
}

size_t pc_link_format(const char *path, char text[PC_LINK_TEXT_MAX])
{
    const struct span name = {(const unsigned char *)path, strlen(path)};

    return is_valid_path(name, PC_LINK_PATH_SIZE) ? format(FILE_VERSION, &name, 1, text) : 0;
}

size_t pc_service_link_format(const struct pc_service_link *link, char text[PC_LINK_TEXT_MAX])
{
    const uint32_t user = htobe32(link->address.user);
    const struct span strings[] = {
        {(const unsigned char *)link->address.path, strlen(link->address.path)},
        {(const unsigned char *)&user, sizeof user},
        {link->proof.id, sizeof link->proof.id},
        {link->proof.token, sizeof link->proof.token},
    };

    if (!is_valid_path(strings[0], PC_ADDRESS_SIZE))
        return 0;
    return format(SERVICE_VERSION, strings, sizeof strings / sizeof *strings, text);
}
