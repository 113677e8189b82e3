/* Base64 as keys and tokens have it. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* With the URL-safe alphabet, padding and a NUL. Gives the size without that NUL. */
size_t pc_base64_encode(const unsigned char *bytes, size_t size, unsigned char *text);

/*
 * Takes either alphabet, with or without padding, and skips white space. `bytes` has room for
 * `size` + 3. Gives the number of bytes, or -1.
 */
ssize_t pc_base64_decode(const char *text, size_t size, unsigned char *bytes);
