/* The link file, a stored format: docs/tls-keys.md defines it. */
#pragma once

#include "keys/protocol.h"

#include <stddef.h>

#define PC_LINK_BEGIN "-----BEGIN " PC_LINK_LABEL "-----"
#define PC_LINK_END   "-----END " PC_LINK_LABEL "-----"

#define PC_LINK_PATH_SIZE 4096 /* with its NUL */
#define PC_LINK_TEXT_MAX  8192

/*
 * Reads one PEM block, which has nothing but white space after it. The text is untrusted and
 * needs no NUL. Gives PC_KEY_OK, PC_KEY_LINK_TOO_NEW or PC_KEY_LINK_DAMAGED.
 */
enum pc_reason pc_link_parse(const char *text, size_t size, char path[PC_LINK_PATH_SIZE]);

/* Gives the size of the text, or 0 for a relative or too long path, or for lack of memory. */
size_t pc_link_format(const char *path, char text[PC_LINK_TEXT_MAX]);
