/* The link file, a stored format: docs/tls-keys.md and docs/key-service.md define it. */
#pragma once

#include "keys/service_protocol.h"

#include <stddef.h>
#include <unistd.h>

#define PC_LINK_BEGIN "-----BEGIN " PC_LINK_LABEL "-----"
#define PC_LINK_END   "-----END " PC_LINK_LABEL "-----"

#define PC_LINK_PATH_SIZE 4096 /* with its NUL */
#define PC_LINK_TEXT_MAX  8192

#define PC_SERVICE_LINK_DER_MAX 256
#define PC_LINK_DER_START       6

struct pc_service_link {
    struct pc_service_address address;
    struct pc_link_proof proof;
};

struct pc_link {
    bool is_service;
    char path[PC_LINK_PATH_SIZE]; /* of the key file, or else of the service's socket */
    struct pc_service_link service;
};

/*
 * Reads one PEM block, which has nothing but white space after it. The text is untrusted and
 * needs no NUL. Gives PC_KEY_OK, PC_KEY_LINK_TOO_NEW or PC_KEY_LINK_DAMAGED.
 */
enum pc_reason pc_link_parse(const char *text, size_t size, struct pc_link *link);
/* The same for the first link among other text, or PC_KEY_NOT_FOUND. */
enum pc_reason pc_link_find(const char *text, size_t size, struct pc_link *link);
/* Whether these bytes, which are untrusted too, are what a service link's PEM block holds. */
bool pc_service_link_parse_der(const unsigned char *der, size_t size, struct pc_link *link);
/* Tells from its first bytes, where a key has only its size and a version of 0 or 1. */
bool pc_der_starts_as_service_link(const unsigned char start[PC_LINK_DER_START]);

/* Whether it is root's or this user's own. A link may name any user's service. */
static inline bool pc_service_is_trusted(const struct pc_service_address *address)
{
    return address->user == 0 || address->user == geteuid();
}

/* These give the size of the text, or 0 for a relative or too long path, or for lack of memory. */
size_t pc_link_format(const char *path, char text[PC_LINK_TEXT_MAX]);
size_t pc_service_link_format(const struct pc_service_link *link, char text[PC_LINK_TEXT_MAX]);
