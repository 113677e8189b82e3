/*
 * A key that was freed has lost its start, or more, to the allocator and to later data. So nothing
 * here waits for a whole key or for a PEM heading: each rule knows one part.
 */
#include "status/scan.h"

#include "common/memory.h"
#include "status/files.h"
#include "status/openssh.h"
#include "status/suspects.h"

#include <openssl/err.h>
#include <search.h>
#include <string.h>
#include <sys/param.h>
#include <sys/uio.h>

#define WORD             sizeof(uint64_t)
#define MIN_PRIME_SIZE   64
#define MIN_BASE64_SIZE  64
#define MIN_PEM_END_SIZE 16
#define MAX_CERTIFICATES 20000

/* An algorithm in DER, all but the last byte. */
#define NIST_SIGNATURES "\x30\x0b\x06\x09\x60\x86\x48\x01\x65\x03\x04\x03"

#define HAS(at, end, text)                                                                         \
    ((size_t)((end) - (at)) >= sizeof(text) - 1 && memcmp(at, text, sizeof(text) - 1) == 0)

/* Text, code and tables fail this. Fewer than one in 100,000 random strings of 32 bytes do. */
static bool looks_random(const unsigned char *bytes, size_t size)
{
    bool is_seen[256] = {false};
    size_t distinct = 0, high = 0;

    for (size_t i = 0; i < size; i++) {
        distinct += !is_seen[bytes[i]];
        is_seen[bytes[i]] = true;
        high += bytes[i] >> 7;
    }
    return 3 * distinct >= 2 * size && 8 * high >= size;
}

/* Gives the content of a DER element with that tag, or NULL if there is none, or not all of it. */
static const unsigned char *content_of(const unsigned char *at, const unsigned char *end,
                                       unsigned char tag, size_t *size)
{
    if (end - at < 4 || at[0] != tag || at[1] == 0x80 || at[1] > 0x82)
        return NULL;
    *size = at[1] < 0x80 ? at[1] : at[1] == 0x81 ? at[2] : (size_t)at[2] << 8 | at[3];
    at += at[1] < 0x80 ? 2 : at[1] - 0x80 + 2;
    return *size <= (size_t)(end - at) ? at : NULL;
}

static void add(const struct pc_memory_piece *piece, const unsigned char *bytes, size_t size,
                int algorithm)
{
    /* A library's own test keys match no certificate of the server's. */
    pc_add_suspect(bytes, size, piece->is_in_program ? 0 : algorithm, piece->process->pid);
}

static const unsigned char *large_integer(const unsigned char *at, const unsigned char *end,
                                          size_t *size)
{
    at = content_of(at, end, V_ASN1_INTEGER, size);
    if (at == NULL || *size < MIN_PRIME_SIZE || *size > PC_MAX_SUSPECT_SIZE + 1 || at[0] >= 0x80)
        return NULL;
    *size -= at[0] == 0;
    at += at[0] == 0;
    return looks_random(at, PC_MIN_SUSPECT_SIZE) ? at : NULL;
}

/* An RSA key ends with five integers of one size. No public structure has even three in a row. */
static void find_rsa_numbers(const struct pc_memory_piece *piece, const unsigned char *at,
                             const unsigned char *end)
{
    size_t size, next_size, count = 1;
    const unsigned char *first = large_integer(at, end, &size);

    if (first == NULL)
        return;
    for (at = first + size; count < 3 && (at = large_integer(at, end, &next_size)) != NULL &&
                            next_size + 2 >= size && next_size <= size + 2;
         at += next_size)
        count++;
    add(piece, first, size, count == 3 ? EVP_PKEY_RSA : 0);
}

/* RFC 5915. Java keeps its ephemeral keys so too, but with no curve before or after. */
static void find_ec_start(const struct pc_memory_piece *piece, const unsigned char *start,
                          const unsigned char *at, const unsigned char *end)
{
    size_t size;
    const unsigned char *scalar = content_of(at + 3, end, V_ASN1_OCTET_STRING, &size);

    if (scalar == NULL || size < PC_MIN_SUSPECT_SIZE || size > 66 ||
        !looks_random(scalar, PC_MIN_SUSPECT_SIZE))
        return;
    bool is_in_pkcs8 = at - start >= 4 && at[-4] == V_ASN1_OCTET_STRING && at[-3] == at[-1] + 2;
    bool has_more = HAS(scalar + size, end, "\xa0") || HAS(scalar + size, end, "\xa1");
    add(piece, scalar, size, is_in_pkcs8 || has_more ? EVP_PKEY_EC : 0);
}

/* Only a private key has its point under tag 1. The scalar is before it, or before the curve. */
static void find_ec_end(const struct pc_memory_piece *piece, const unsigned char *start,
                        const unsigned char *at, const unsigned char *end)
{
    size_t outer_size, size;
    const unsigned char *outer = content_of(at, end, 0xa1, &outer_size);
    const unsigned char *bits = outer ? content_of(outer, end, V_ASN1_BIT_STRING, &size) : NULL;

    if (bits == NULL || bits + size != outer + outer_size || size < 66 || size > 134 ||
        !HAS(bits, end, "\x00\x04") || !looks_random(bits + 2, PC_MIN_SUSPECT_SIZE))
        return;
    for (int curve_size = 9; curve_size <= 13 && at - start >= curve_size; curve_size++) {
        if (at[-curve_size] == 0xa0 && at[1 - curve_size] == curve_size - 2) {
            at -= curve_size;
            break;
        }
    }
    if (at - start < 16 || !looks_random(at - 16, 16) || piece->is_in_program)
        return;
    struct pc_seen_key *key = pc_see_key(EVP_PKEY_EC, 0, (struct pc_span){bits + 1, size - 1});
    pc_pids_add(&key->holders, piece->process->pid);
}

/* RFC 8410: the algorithm, and then a private key or a public one. */
static void find_eddsa(const struct pc_memory_piece *piece, const unsigned char *at,
                       const unsigned char *end)
{
    int algorithm = at[2] == 0x70 ? EVP_PKEY_ED25519 : EVP_PKEY_ED448;
    size_t size = algorithm == EVP_PKEY_ED25519 ? 32 : 57;
    const unsigned char private_start[] = {V_ASN1_OCTET_STRING, size + 2, V_ASN1_OCTET_STRING,
                                           size};
    const unsigned char public_start[] = {V_ASN1_BIT_STRING, size + 1, 0};

    at += 3;
    if ((size_t)(end - at) < sizeof private_start + size ||
        !looks_random(at + sizeof private_start, PC_MIN_SUSPECT_SIZE))
        return;
    if (memcmp(at, private_start, sizeof private_start) == 0)
        add(piece, at + sizeof private_start, size, algorithm);
    else if (memcmp(at, public_start, sizeof public_start) == 0 && !piece->is_in_program)
        (void)pc_see_key(algorithm, 0, (struct pc_span){at + sizeof public_start, size});
}

/* RFC 9909: the algorithm, and then the private key, whose second half is the public one. */
static void find_slh_dsa(const struct pc_memory_piece *piece, const unsigned char *at,
                         const unsigned char *end)
{
    const unsigned char *last_arc = at + strlen(NIST_SIGNATURES);
    size_t size;
    const unsigned char *key = last_arc < end && *last_arc >= 20 && *last_arc <= 31
                                   ? content_of(last_arc + 1, end, V_ASN1_OCTET_STRING, &size)
                                   : NULL;

    if (key != NULL && (size == 64 || size == 96 || size == 128) &&
        looks_random(key, PC_MIN_SUSPECT_SIZE))
        add(piece, key, size, PC_ANY_ALGORITHM);
}

static int compare_elements(const void *left_item, const void *right_item)
{
    const struct pc_span *left = left_item, *right = right_item;

    if (left->size != right->size)
        return left->size < right->size ? -1 : 1;
    return memcmp(left->data, right->data, left->size);
}

/* OpenSSL keeps only the signed part of a certificate as DER, so this adds a blank signature. */
static void parse_certificate(struct pc_span signed_part)
{
    static const unsigned char signature[] = {0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 3, 1, 0};
    int content_size = (int)(signed_part.size + sizeof signature);
    int size = ASN1_object_size(1, content_size, V_ASN1_SEQUENCE);
    unsigned char *whole = pc_resize(NULL, (size_t)size, 1), *next = whole;

    ASN1_put_object(&next, 1, content_size, V_ASN1_SEQUENCE, V_ASN1_UNIVERSAL);
    memcpy(mempcpy(next, signed_part.data, signed_part.size), signature, sizeof signature);
    X509 *certificate = d2i_X509(NULL, &(const unsigned char *){whole}, size);
    if (certificate != NULL)
        (void)pc_see_certificate(certificate);
    X509_free(certificate);
    free(whole);
    ERR_clear_error();
}

/* It starts with version 3, or else with a serial number and an algorithm. */
static void find_certificate(const unsigned char *at, const unsigned char *end)
{
    static void *parsed;
    static size_t count;
    size_t size, serial_size;
    const unsigned char *content = content_of(at, end, 0x30, &size);

    if (content == NULL || size < 128)
        return;
    const unsigned char *serial = content_of(content, end, V_ASN1_INTEGER, &serial_size);
    if (!HAS(content, end, "\xa0\x03\x02\x01\x02\x02") &&
        (serial == NULL || serial_size > 21 || !HAS(serial + serial_size, end, "\x30")))
        return;
    struct pc_span found = {at, (size_t)(content - at) + size};
    if (tfind(&found, &parsed, compare_elements) != NULL)
        return;
    if (count++ >= MAX_CERTIFICATES) {
        pc_seen.gap = "it holds over 20,000 certificates; use `privcall audit --pid` for each key";
        return;
    }
    struct pc_span *kept = pc_resize(NULL, 1, sizeof *kept + found.size);
    *kept = (struct pc_span){memcpy(kept + 1, at, found.size), found.size};
    (void)tsearch(kept, &parsed, compare_elements);
    parse_certificate(found);
}

static void scan_der(const struct pc_memory_piece *piece, const unsigned char *start, size_t size)
{
    static const bool is_tag[256] = {[0x02] = true, [0x2b] = true, [0x30] = true, [0xa1] = true};
    const unsigned char *end = start + size;

    for (const unsigned char *at = start; at < end; at++) {
        if (!is_tag[*at])
            continue;
        if (HAS(at, end, "\x02\x01\x01\x04"))
            find_ec_start(piece, start, at, end);
        else if (*at == V_ASN1_INTEGER)
            find_rsa_numbers(piece, at, end);
        else if (*at == 0xa1)
            find_ec_end(piece, start, at, end);
        else if (HAS(at, end, "\x2b\x65\x70") || HAS(at, end, "\x2b\x65\x71"))
            find_eddsa(piece, at, end);
        else if (HAS(at, end, NIST_SIGNATURES))
            find_slh_dsa(piece, at, end);
        else if (*at == 0x30 && !piece->is_in_program)
            find_certificate(at, end);
    }
}

static bool is_base64(unsigned char byte)
{
    return (unsigned)(byte | 0x20) - 'a' < 26 || (unsigned)byte - '/' < 11 || byte == '+';
}

static bool is_in_pem(unsigned char byte)
{
    return is_base64(byte) || byte == '\n' || byte == '\r' || byte == '=';
}

/* Lines hold whole groups of four, so the end of the first shows where the groups start. */
static void scan_base64(const struct pc_memory_piece *piece, const unsigned char *text, size_t size)
{
    unsigned char *letters = pc_resize(NULL, 2, size), *decoded = letters + size;
    size_t first_line = 0, count = 0;

    while (first_line < size && text[first_line] > ' ')
        first_line++;
    for (size_t i = first_line < size ? first_line % 4 : 0; i < size; i++)
        if (text[i] > ' ')
            letters[count++] = text[i] == '=' ? 'A' : text[i];
    int decoded_size = EVP_DecodeBlock(decoded, letters, (int)(count - count % 4));
    if (decoded_size > 0)
        scan_der(piece, decoded, (size_t)decoded_size);
    free(letters);
}

static void scan_pem(const struct pc_memory_piece *piece)
{
    const unsigned char *bytes = piece->bytes;

    for (size_t at = 0; at < piece->size; at += MIN_BASE64_SIZE) {
        size_t start = at;
        if (!is_in_pem(bytes[at]))
            continue;
        while (start > 0 && is_in_pem(bytes[start - 1]))
            start--;
        while (at < piece->size && is_in_pem(bytes[at]))
            at++;
        if (at - start >= MIN_BASE64_SIZE)
            scan_base64(piece, bytes + start, at - start);
    }
}

/* A link is shorter than most keys, so the end of one outlasts the other in a reused buffer. */
static void scan_pem_ends(const struct pc_memory_piece *piece)
{
    const unsigned char *end = piece->bytes + piece->size, *at = piece->bytes;

    for (; (at = memmem(at, (size_t)(end - at), "-----END ", 9)) != NULL; at++) {
        const unsigned char *label = at + 9, *start = at;
        label += HAS(label, end, "RSA ") || HAS(label, end, "DSA ") ? 4
                 : HAS(label, end, "EC ")                           ? 3
                 : HAS(label, end, "OPENSSH ")                      ? 8
                                                                    : 0;
        while (start > piece->bytes && at - start < MIN_BASE64_SIZE && is_in_pem(start[-1]))
            start--;
        if (HAS(label, end, "PRIVATE KEY-----") && at - start > MIN_PEM_END_SIZE &&
            !pc_ends_as_service_link(piece->bytes, at))
            add(piece, start, (size_t)(at - start), PC_ANY_ALGORITHM);
    }
}

static uint64_t word_at(const unsigned char *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof word);
    return word;
}

/* An address, a size or zero, and so hardly part of a key. */
static bool is_small(uint64_t word)
{
    return word >> 48 == 0;
}

/* Takes the random words at `bytes`. A number's last bytes may be in a small word after them. */
static void add_random_run(const struct pc_memory_piece *piece, const unsigned char *bytes,
                           size_t room)
{
    size_t size = 0;

    room = MIN(room, PC_MAX_SUSPECT_SIZE);
    while (size + WORD <= room && !is_small(word_at(bytes + size)))
        size += WORD;
    if (size < PC_MIN_SUSPECT_SIZE || !looks_random(bytes, PC_MIN_SUSPECT_SIZE))
        return;
    add(piece, bytes, MIN(size + 2, room), 0);
}

static bool is_key_size(uint64_t size)
{
    return size == 32 || size == 48 || size == 57 || size == 64 || size == 66 || size == 72 ||
           size == 128 || size == 192 || size == 256 || size == 512;
}

/* Unlike /proc, this call never reads a device. */
static void follow(const struct pc_memory_piece *piece, uint64_t address, uint64_t size)
{
    unsigned char bytes[PC_MAX_SUSPECT_SIZE];

    if (!is_key_size(size))
        return;
    ssize_t count = process_vm_readv(piece->process->pid, &(struct iovec){bytes, size}, 1,
                                     &(struct iovec){(void *)(uintptr_t)address, size}, 1, 0);
    if (count > 0)
        add_random_run(piece, bytes, (size_t)count);
}

/*
 * A library keeps a number or a raw key in a block of its own. With glibc's allocator a size comes
 * before the block. With any, a pointer to it lies beside its length: before it in OpenSSL and Go,
 * and after it in GMP, which GnuTLS uses.
 */
static void scan_words(const struct pc_memory_piece *piece)
{
    for (size_t at = WORD; at + 2 * WORD <= piece->size; at += WORD) {
        const unsigned char *bytes = piece->bytes + at;
        uint64_t before = word_at(bytes - WORD), word = word_at(bytes);
        if (!is_small(word) && is_small(before)) {
            add_random_run(piece, bytes, piece->size - at);
            /* glibc writes one random word into a block that was freed. */
            if ((piece->address + at) % (2 * WORD) != 0)
                add_random_run(piece, bytes + WORD, piece->size - at - WORD);
        } else if (is_small(word) && word > UINT16_MAX && word % WORD == 0) {
            uint32_t length = (uint32_t)word_at(bytes + WORD);
            follow(piece, word, length);
            follow(piece, word, length * WORD);
            follow(piece, word, (before >> 32) * WORD);
        }
    }
}

/* Pieces overlap, and a record must count once. Addresses only rise within a process. */
void pc_scan_records(const struct pc_memory_piece *piece)
{
    for (size_t at = 0; at + sizeof(struct pc_key_record) <= piece->size; at += WORD) {
        const unsigned char *bytes = piece->bytes + at;
        uint64_t address = piece->address + at;
        if (word_at(bytes) == PC_SESSION_RECORD_MAGIC && word_at(bytes + WORD) == address &&
            sizeof(struct pc_session_record) <= piece->size - at)
            pc_see_session_record((const void *)bytes, piece->process->pid);
        if (word_at(bytes) != PC_RECORD_MAGIC || word_at(bytes + WORD) != address ||
            address <= piece->process->last_record)
            continue;
        if (pc_see_record((const void *)bytes, piece->size - at, piece->process->pid))
            piece->process->last_record = address;
    }
}

/* /proc/PID/environ will not do, since nginx and others move it and write their titles there. */
static void scan_environment(const struct pc_memory_piece *piece)
{
    static const char name[] = "PRIVCALL_RUN_SESSION_KEYS=";
    const unsigned char *end = piece->bytes + piece->size, *at = piece->bytes;

    while (!piece->is_in_program && (at = memmem(at, (size_t)(end - at), name, strlen(name)))) {
        at += strlen(name);
        pc_seen.wants_sessions |= HAS(at, end, "process\0") || HAS(at, end, "pkey\0");
    }
}

void pc_scan_piece(const struct pc_memory_piece *piece)
{
    pc_scan_records(piece);
    scan_environment(piece);
    scan_der(piece, piece->bytes, piece->size);
    scan_pem(piece);
    scan_pem_ends(piece);
    scan_words(piece);
    pc_find_openssh_keys(piece);
    pc_find_file_names(piece);
}
