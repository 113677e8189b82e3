/*
 * OpenSSL cannot give an algorithm to libssl alone, so the whole program gets those of ours that
 * have standard names. Each is laid over the default provider's, which does all but libssl's work.
 */
#pragma once

#include "keys/sessions/provider/provider.h"

#define PC_OVERLAY_MAX_FUNCTIONS 28

/* In an overlay's own table, this stands for the default provider's function, if it has one. */
#define PC_DEFAULTS(id) PC_FUNCTION(id, NULL)

struct pc_overlay {
    const char *name; /* the first of the default provider's names for it */
    const OSSL_DISPATCH *own;
    const OSSL_DISPATCH *beneath;
    OSSL_DISPATCH functions[PC_OVERLAY_MAX_FUNCTIONS + 1];
};

/* The default provider's algorithm, or NULL if it has none or is not active. */
const OSSL_ALGORITHM *pc_overlay_find_beneath(struct pc_sessions *provider, int operation,
                                              const char *name);

/* Puts the overlays at the end of the list `algorithms`, unless they are in it, and gives it. */
const OSSL_ALGORITHM *pc_overlay_list(struct pc_sessions *provider, int operation,
                                      struct pc_overlay *overlays, size_t count,
                                      OSSL_ALGORITHM *algorithms);
