/* Opens a vault on one back end. backends/open.c chooses which. */
#pragma once

#include "host/vault.h"

/* A vault that is to be opened, with an image that has been checked. */
struct pc_opening {
    const struct privcall_image *image;
    uint32_t flags;
    uint32_t timeout_ms;
    struct privcall_vault *vault; /* the result */
};

int pc_vault_open(struct pc_opening *opening, const struct pc_backend *backend);
