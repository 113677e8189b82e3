/* Where the test vault keeps its data. The layout is the same in a 32-bit vault. */
#ifndef PC_AUDIT_VAULTS_ADDRESSES_H
#define PC_AUDIT_VAULTS_ADDRESSES_H

#include <stdint.h>

#define PC_PAGE_SIZE          4096UL
#define PC_PRIVATE_PAGES_SIZE (4 * PC_PAGE_SIZE)
#define PC_SHARED_PAGES_SIZE  (8 * PC_PAGE_SIZE)         /* each half has room for a signal frame */
#define PC_WATCHED_AT         (PC_SHARED_PAGES_SIZE / 2) /* a write to those pages counts from here on */

struct pc_addresses {
    uint64_t secret;
    uint64_t private_pages; /* zeros, which the vault never writes */
    uint64_t shared_pages;  /* the same, but a write by a child still shows after it dies */
};

#endif
