/*
 * libcrypto does the base64, the DER and the decryption. Finding the PEM block is our own work,
 * because PEM_read_bio_ex refuses keys that have been pasted: with spaces for line ends, with
 * unwrapped lines, or with no empty line after the headers. Nor can it tell a file that is cut off
 * from a damaged one.
 */
#include "keys/vault/key_file.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <string.h>

#define BEGIN  "-----BEGIN "
#define END    "-----END "
#define DASHES "-----"

#define ASN1_ERROR_FLAG 0x80 /* in the result of ASN1_get_object */

void pc_der_release(struct pc_der *der)
{
    OPENSSL_clear_free(der->data, der->capacity);
    der->data = NULL;
}

static bool allocate(struct pc_der *der, size_t size)
{
    der->capacity = size + 1;
    der->data = OPENSSL_malloc(der->capacity);
    return der->data != NULL;
}

/*
 * Keeps printable ASCII, in lines that are neither empty nor indented. That one rule undoes
 * byte-order marks, UTF-16, every kind of line end and what pasting adds.
 */
static void normalize_text(privcall_file file, char *text)
{
    char *end = text;

    for (size_t i = 0; i < file.len; i++) {
        unsigned char byte = (unsigned char)file.data[i];
        bool is_line_start = end == text || end[-1] == '\n';
        if (byte == '\r' || byte == '\n') {
            while (end != text && end[-1] == ' ')
                end--;
            if (!is_line_start)
                *end++ = '\n';
        } else if (byte >= ' ' && byte <= '~' && !(byte == ' ' && is_line_start)) {
            *end++ = (char)byte;
        }
    }
    *end = '\0';
}

static bool label_ends_with(const char *label, const char *label_end, const char *suffix)
{
    size_t size = strlen(suffix);

    return (size_t)(label_end - label) >= size && memcmp(label_end - size, suffix, size) == 0;
}

/* Finds the body of the first private key, as OpenSSL does, or says what is there instead. */
static enum pc_reason find_key(char *text, char **body, struct pc_key_report *report)
{
    enum pc_reason found = PC_KEY_NOT_FOUND;

    for (const char *start = text; (text = strstr(text, BEGIN)) != NULL;) {
        /* A block that is commented out does not count. One joined to an END line does. */
        bool counts = text == start || text[-1] == '\n' || text[-1] == '-';
        char *label = text + strlen(BEGIN);
        text = label + strcspn(label, "-\n");
        if (strlen(DASHES) > strnlen(text, strlen(DASHES)))
            return PC_KEY_CUT_OFF;
        if (!counts || strncmp(text, DASHES, strlen(DASHES)) != 0)
            continue;
        if (label_ends_with(label, text, "OPENSSH PRIVATE KEY"))
            return pc_refuse(report, PC_KEY_FORMAT_UNSUPPORTED, "OpenSSH");
        if (label_ends_with(label, text, "PRIVATE KEY")) {
            *body = text + strlen(DASHES);
            return PC_KEY_OK;
        }
        if (label_ends_with(label, text, PC_LINK_LABEL))
            return PC_KEY_IS_LINK;
        if (label_ends_with(label, text, "PUBLIC KEY"))
            found = PC_KEY_IS_PUBLIC;
        else if (label_ends_with(label, text, "CERTIFICATE"))
            found = PC_KEY_IS_CERTIFICATE;
    }
    return found;
}

static enum pc_reason decode_base64(const char *text, size_t size, struct pc_der *der)
{
    EVP_ENCODE_CTX *context = EVP_ENCODE_CTX_new();
    enum pc_reason reason = PC_KEY_NO_MEMORY;
    int first = 0;
    int last = 0;

    if (context != NULL && allocate(der, size)) {
        EVP_DecodeInit(context);
        bool is_valid = EVP_DecodeUpdate(context, der->data, &first, (const unsigned char *)text,
                                         (int)size) >= 0 &&
                        EVP_DecodeFinal(context, der->data + first, &last) > 0;
        der->size = first + last;
        reason = is_valid ? PC_KEY_OK : PC_KEY_DAMAGED;
    }
    EVP_ENCODE_CTX_free(context);
    return reason;
}

static int give_passphrase(char *buffer, int room, int is_writing, void *argument)
{
    const privcall_in *passphrase = argument;

    (void)is_writing;
    if (passphrase->len > (size_t)room)
        return -1;
    memcpy(buffer, passphrase->data, passphrase->len);
    return (int)passphrase->len;
}

/* Only a failure of the last step, the padding check, means that the passphrase is wrong. */
static enum pc_reason why_decryption_failed(void)
{
    for (unsigned long error; (error = ERR_get_error()) != 0;) {
        int reason = ERR_GET_REASON(error);
        if (reason == ERR_R_MALLOC_FAILURE)
            return PC_KEY_NO_MEMORY;
        if (reason == PEM_R_BAD_DECRYPT || reason == PKCS12_R_PKCS12_CIPHERFINAL_ERROR)
            return PC_KEY_WRONG_PASSPHRASE;
    }
    return PC_KEY_CIPHER_UNSUPPORTED;
}

static enum pc_reason decrypt_traditional(char *header, const privcall_in *passphrase,
                                          struct pc_der *der)
{
    EVP_CIPHER_INFO cipher;

    if (!PEM_get_EVP_CIPHER_INFO(header, &cipher))
        return PC_KEY_CIPHER_UNSUPPORTED;
    if (passphrase == NULL)
        return PC_KEY_NEEDS_PASSPHRASE;
    der->was_encrypted = true;
    if (!PEM_do_header(&cipher, der->data, &der->size, give_passphrase, (void *)passphrase))
        return why_decryption_failed();
    return PC_KEY_OK;
}

static enum pc_reason read_pem(char *text, const privcall_in *passphrase, struct pc_der *der,
                               struct pc_key_report *report)
{
    char *body = NULL;
    enum pc_reason reason = find_key(text, &body, report);

    if (reason != PC_KEY_OK)
        return reason;
    char *end = strstr(body, DASHES);
    if (end == NULL || strncmp(end, END, strlen(END)) != 0)
        return PC_KEY_CUT_OFF;
    *end = '\0';
    char *header = strstr(body, "Proc-Type:");
    /* Base64 has no colon, so the last one is in the last line of the header. */
    char *last_colon = strrchr(body, ':');
    if (last_colon != NULL)
        body = last_colon + strcspn(last_colon, "\n");
    reason = decode_base64(body, (size_t)(end - body), der);
    if (reason == PC_KEY_OK && header != NULL)
        reason = decrypt_traditional(header, passphrase, der);
    return reason;
}

/* Drops whatever follows the outermost SEQUENCE, such as a line end. */
static enum pc_reason trim_der(struct pc_der *der)
{
    const unsigned char *content = der->data;
    long size;
    int tag;
    int class;

    if (der->size == 0 || der->data[0] != (V_ASN1_CONSTRUCTED | V_ASN1_SEQUENCE))
        return PC_KEY_NOT_FOUND;
    int flags = ASN1_get_object(&content, &size, &tag, &class, der->size);
    if ((flags & ASN1_ERROR_FLAG) != 0)
        return PC_KEY_CUT_OFF;
    if (flags == V_ASN1_CONSTRUCTED)
        der->size = (content - der->data) + size;
    return PC_KEY_OK;
}

/* Leaves a key that is not encrypted as it is. */
static enum pc_reason decrypt_pkcs8(const privcall_in *passphrase, struct pc_der *der)
{
    const unsigned char *next = der->data;
    X509_SIG *envelope = d2i_X509_SIG(NULL, &next, der->size);
    const X509_ALGOR *cipher;
    const ASN1_OCTET_STRING *content;
    enum pc_reason reason = PC_KEY_OK;
    unsigned char *plain = NULL;
    int size = 0;

    ERR_clear_error();
    if (envelope == NULL)
        return PC_KEY_OK;
    X509_SIG_get0(envelope, &cipher, &content);
    if (passphrase == NULL) {
        reason = PC_KEY_NEEDS_PASSPHRASE;
    } else if (!PKCS12_pbe_crypt(cipher, passphrase->data, (int)passphrase->len,
                                 ASN1_STRING_get0_data(content), ASN1_STRING_length(content),
                                 &plain, &size, 0)) {
        reason = why_decryption_failed();
    } else {
        pc_der_release(der);
        *der = (struct pc_der){plain, size, (size_t)size, .was_encrypted = true};
    }
    X509_SIG_free(envelope);
    return reason;
}

static enum pc_reason copy_der(privcall_file file, struct pc_der *der)
{
    if (!allocate(der, file.len))
        return PC_KEY_NO_MEMORY;
    memcpy(der->data, file.data, file.len);
    der->size = (long)file.len;
    return trim_der(der);
}

enum pc_reason pc_key_file_read(privcall_file file, const privcall_in *passphrase,
                                struct pc_der *der, struct pc_key_report *report)
{
    *der = (struct pc_der){0};
    if (file.len == 0)
        return PC_KEY_FILE_EMPTY;
    if (file.len > PC_KEY_FILE_MAX)
        return PC_KEY_FILE_TOO_BIG;
    char *text = OPENSSL_malloc(file.len + 1);
    if (text == NULL)
        return PC_KEY_NO_MEMORY;
    normalize_text(file, text);
    report->has_certificate = strstr(text, "CERTIFICATE" DASHES) != NULL;
    enum pc_reason reason =
        strstr(text, BEGIN) != NULL ? read_pem(text, passphrase, der, report) : copy_der(file, der);
    OPENSSL_clear_free(text, file.len + 1);
    return reason == PC_KEY_OK ? decrypt_pkcs8(passphrase, der) : reason;
}
