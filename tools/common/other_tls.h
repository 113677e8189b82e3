/* Knows TLS code whose session keys our provider cannot protect. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether the file's name is that of the shared libssl of OpenSSL 3 or 4. */
bool pc_is_supported_libssl(const char *path);

/* Whether a program or a library has any other TLS in it. `bytes` are all or part of its file. */
bool pc_has_other_tls(const char *path, const void *bytes, size_t size);
