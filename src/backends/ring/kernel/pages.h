/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Pages and page tables of the module's own, and the account of each user's pages. */
#pragma once

#include <linux/mm.h>

#define PC_LEVEL_PTE 0
#define PC_LEVEL_PMD 1
#define PC_LEVEL_PUD 2

/* No entry is global: each must go from the TLB with its process. */
#define PC_PAGE_CODE      (_PAGE_PRESENT | _PAGE_ACCESSED | _PAGE_ENC)
#define PC_PAGE_READ_ONLY (PC_PAGE_CODE | (_PAGE_NX & __supported_pte_mask))
#define PC_PAGE_WRITABLE  (PC_PAGE_READ_ONLY | _PAGE_RW | _PAGE_DIRTY)

/* A try that fails gives -ENOMEM, and does not wake the out-of-memory killer. */
#define PC_GFP_TRY (GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

/* Pages that are wiped and freed together. */
struct pc_page_pool {
    struct list_head pages;
    gfp_t gfp;
};

void pc_pool_init(struct pc_page_pool *pool, gfp_t gfp);
void *pc_pool_page(struct pc_page_pool *pool); /* zeroed, or NULL */
void pc_pool_release(struct pc_page_pool *pool);

static inline unsigned int pc_table_index(u64 address, int level)
{
    return (address >> (PAGE_SHIFT + 9 * level)) % PTRS_PER_PTE;
}

static inline u64 *pc_table_below(u64 entry)
{
    return __va(entry & PTE_PFN_MASK);
}

/* The entry that links to `table`. Whether ring 3 may pass is for the last level to say. */
static inline u64 pc_table_link(const u64 *table)
{
    return __pa(table) | _PAGE_TABLE;
}

/* Walks from a table of level `from` to an address's entry of level `to`. NULL without memory. */
u64 *pc_table_entry(struct pc_page_pool *pool, u64 *table, int from, int to, u64 address);
int pc_table_map(struct pc_page_pool *pool, u64 *table, int level, u64 address, const void *page,
                 u64 flags);

/* One user's pages in all of their vaults. */
struct pc_account;

struct pc_account *pc_account_get(void); /* the caller's, or NULL */
void pc_account_put(struct pc_account *account);
bool pc_account_charge(struct pc_account *account, unsigned long pages);
void pc_account_refund(struct pc_account *account, unsigned long pages);
