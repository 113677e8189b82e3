#include "backends/debug/host/open.h"

#include "abi/image_reader.h"
#include "backends/debug/entry.h"
#include "base/error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool pc_is_debug_build(const struct privcall_image *image)
{
    return image->flavour_count == 1 && pc_image_flavours(image)->kind == PC_FLAVOUR_DEBUG;
}

int pc_debug_open(struct pc_opening *opening)
{
    const struct privcall_image *image = opening->image;
    const struct pc_image_flavour *flavour = pc_image_flavours(image);
    const struct pc_backend *backend;

    /* So that a debug build that was shipped by mistake does not run. */
    const char *consent = secure_getenv("PRIVCALL_UNPROTECTED");
    if (consent == NULL || strcmp(consent, "1") != 0)
        return pc_fail(EPERM,
                       "vault %s was built with --debug-unprotected, and protects nothing; build "
                       "it without, or set PRIVCALL_UNPROTECTED=1 to debug it",
                       image->name);

    const char *end = (const char *)image + image->size;
    int64_t distance;
    memcpy(&distance, end, sizeof distance);
    pc_debug_entry *enter = (pc_debug_entry *)(end + distance);

    int err = enter(PC_DEBUG_VERSION, pc_fail, (const char *)image + flavour->offset, flavour->size,
                    &backend);
    return err != 0 ? err : pc_vault_open(opening, backend);
}
