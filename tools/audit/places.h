/* Where the specimen keeps its data. The layout is the same in a 32-bit vault. */
#ifndef PC_AUDIT_PLACES_H
#define PC_AUDIT_PLACES_H

#include <stdint.h>

#define PC_PAGE_SIZE    4096UL
#define PC_BLANK_SIZE   (4 * PC_PAGE_SIZE)
#define PC_WITNESS_SIZE (8 * PC_PAGE_SIZE)    /* each half has room for a signal frame */
#define PC_WATCHED_AT   (PC_WITNESS_SIZE / 2) /* a write to the witness counts from here on */

struct pc_places {
    uint64_t secret;
    uint64_t blank;   /* private pages that the specimen never writes */
    uint64_t witness; /* the same but shared, so that a write still shows after its author dies */
};

#endif
