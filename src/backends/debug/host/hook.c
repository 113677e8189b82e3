#include "backends/debug/host/hook.h"

#include "backends/debug/entry.h"
#include "base/error.h"
#include "host/image.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int pc_debug_choose_backend(const struct privcall_image *image, struct pc_settings *settings)
{
    const struct pc_image_flavour *flavour = pc_image_flavours(image);

    if (image->flavour_count != 1 || flavour->kind != PC_FLAVOUR_DEBUG)
        return 0;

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

    settings->backends[1] = NULL;
    return enter(PC_VERSION, pc_fail, (const char *)image + flavour->offset, flavour->size,
                 &settings->backends[0]);
}
