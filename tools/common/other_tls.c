#include "common/other_tls.h"

#include "common/strings.h"

#include <string.h>

bool pc_is_supported_libssl(const char *path)
{
    return pc_is_among(basename(path), "libssl.so.3 libssl.so.4") ||
           pc_starts_with(basename(path), "libssl.so.3.") ||
           pc_starts_with(basename(path), "libssl.so.4.");
}

static bool has_text(const void *bytes, size_t size, const char *text)
{
    return memmem(bytes, size, text, strlen(text)) != NULL;
}

/*
 * Any TLS needs the labels of its key schedule, even in a stripped program. NSS builds them from
 * pieces, and Java keeps them in its class files, so those two are known by name.
 */
bool pc_has_other_tls(const char *path, const void *bytes, size_t size)
{
    if (pc_is_supported_libssl(path))
        return false;
    return pc_is_among(basename(path), "libssl3.so libjli.so libjvm.so") ||
           has_text(bytes, size, "c hs traffic") ||
           (has_text(bytes, size, "key expansion") && has_text(bytes, size, "client finished"));
}
