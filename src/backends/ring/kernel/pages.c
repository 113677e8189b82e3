// SPDX-License-Identifier: MIT OR GPL-2.0
/* Allocates the module's own pages and page tables, and counts each user's against a limit. */
#include "pages.h"

#include <linux/cred.h>
#include <linux/moduleparam.h>
#include <linux/slab.h>

static unsigned int user_limit_mib;
module_param(user_limit_mib, uint, 0644);
MODULE_PARM_DESC(user_limit_mib, "The most memory in one user's vaults; 0 for half the machine's");

struct pc_account {
    struct list_head link;
    kuid_t user;
    unsigned long holders;
    atomic_long_t pages;
};

static atomic_long_t all_pages; /* one person may have many user ids */
static LIST_HEAD(accounts);
static DEFINE_MUTEX(accounts_lock);

void pc_pool_init(struct pc_page_pool *pool, gfp_t gfp)
{
    INIT_LIST_HEAD(&pool->pages);
    pool->gfp = gfp;
}

void *pc_pool_page(struct pc_page_pool *pool)
{
    struct page *page = alloc_page(pool->gfp | __GFP_ZERO);

    if (!page)
        return NULL;
    list_add(&page->lru, &pool->pages);
    return page_address(page);
}

void pc_pool_release(struct pc_page_pool *pool)
{
    while (!list_empty(&pool->pages)) {
        struct page *page = list_first_entry(&pool->pages, struct page, lru);

        list_del(&page->lru);
        memzero_explicit(page_address(page), PAGE_SIZE);
        __free_page(page);
    }
}

u64 *pc_table_entry(struct pc_page_pool *pool, u64 *table, int from, int to, u64 address)
{
    for (int level = from; level > to; level--) {
        u64 *entry = &table[pc_table_index(address, level)];

        if (!*entry) {
            u64 *below = pc_pool_page(pool);

            if (!below)
                return NULL;
            smp_store_release(entry, pc_table_link(below));
        }
        table = pc_table_below(*entry);
    }
    return &table[pc_table_index(address, to)];
}

int pc_table_map(struct pc_page_pool *pool, u64 *table, int level, u64 address, const void *page,
                 u64 flags)
{
    u64 *entry = page ? pc_table_entry(pool, table, level, PC_LEVEL_PTE, address) : NULL;

    if (!entry)
        return -ENOMEM;
    smp_store_release(entry, __pa(page) | flags);
    return 0;
}

static struct pc_account *find_or_add_account(kuid_t user)
{
    struct pc_account *account;

    list_for_each_entry(account, &accounts, link)
        if (uid_eq(account->user, user))
            return account;
    account = kzalloc(sizeof(*account), GFP_KERNEL);
    if (account) {
        account->user = user;
        list_add(&account->link, &accounts);
    }
    return account;
}

struct pc_account *pc_account_get(void)
{
    struct pc_account *account;

    mutex_lock(&accounts_lock);
    account = find_or_add_account(current_uid());
    if (account)
        account->holders++;
    mutex_unlock(&accounts_lock);
    return account;
}

void pc_account_put(struct pc_account *account)
{
    mutex_lock(&accounts_lock);
    if (--account->holders == 0) {
        WARN_ON_ONCE(atomic_long_read(&account->pages) != 0);
        list_del(&account->link);
        kfree(account);
    }
    mutex_unlock(&accounts_lock);
}

bool pc_account_charge(struct pc_account *account, unsigned long pages)
{
    unsigned long limit = (unsigned long)READ_ONCE(user_limit_mib) << (20 - PAGE_SHIFT);
    unsigned long own = atomic_long_add_return(pages, &account->pages);
    unsigned long all = atomic_long_add_return(pages, &all_pages);

    if (own <= (limit ?: totalram_pages() / 2) && all <= totalram_pages() / 4 * 3)
        return true;
    pc_account_refund(account, pages);
    return false;
}

void pc_account_refund(struct pc_account *account, unsigned long pages)
{
    atomic_long_sub(pages, &account->pages);
    atomic_long_sub(pages, &all_pages);
}
