// SPDX-License-Identifier: MIT OR GPL-2.0
/* A vault's private memory: supervisor pages below 4 GiB, never swapped, wiped when freed. */
#include "vault.h"

#include <linux/io.h>
#include <linux/mman.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>

#define MAX_PAGES        PFN_DOWN(SZ_1G)
#define KNOWN_PROTECTION (PROT_READ | PROT_WRITE | PROT_EXEC)
#define SHARED           XA_MARK_0

/* How many copies of a vault have this page. */
static atomic_long_t *users(struct page *page)
{
    return (atomic_long_t *)&page->private;
}

static void drop_page(struct page *page)
{
    if (!atomic_long_dec_and_test(users(page)))
        return;
    memzero_explicit(page_address(page), PAGE_SIZE);
    __free_page(page);
}

/* The last-level tables stay until the vault goes, and count as pages of its own. */
static bool charge(struct pc_vault *vault, unsigned long pages)
{
    if (pages > MAX_PAGES - vault->memory.page_count || !pc_account_charge(vault->account, pages))
        return false;
    vault->memory.page_count += pages;
    return true;
}

static void refund(struct pc_vault *vault, unsigned long pages)
{
    vault->memory.page_count -= pages;
    pc_account_refund(vault->account, pages);
}

u64 *pc_memory_entry(struct pc_vault *vault, u32 address)
{
    u64 *table = vault->memory.tables[address / SZ_1G];

    if (address < PC_MEMORY_END && !table[pc_table_index(address, PC_LEVEL_PMD)] &&
        !charge(vault, 1))
        return NULL;
    return pc_table_entry(&vault->pool, table, PC_LEVEL_PMD, PC_LEVEL_PTE, address);
}

/* For a page that is in memory.pages, and so has its tables. */
static u64 *entry_of(struct pc_vault *vault, unsigned long number)
{
    return pc_memory_entry(vault, number << PAGE_SHIFT);
}

static u64 make_entry(struct page *page, u32 protection)
{
    u64 flags = protection & PROT_WRITE ? PC_PAGE_WRITABLE : PC_PAGE_READ_ONLY;

    if (protection & PROT_EXEC)
        flags &= ~_PAGE_NX;
    return protection ? page_to_phys(page) | flags : 0;
}

static bool is_valid_range(u32 address, u32 size)
{
    return PAGE_ALIGNED(address) && size != 0 && address >= PC_MEMORY_START &&
           address < PC_MEMORY_END && size <= PC_MEMORY_END - address;
}

static unsigned long last_page(u32 address, u32 size)
{
    return PFN_DOWN(address + size - 1);
}

/* The first fit that leaves a free page on both sides, so that an overrun faults. Or 0. */
static u32 find_room(struct pc_memory *memory, u32 size)
{
    unsigned long start = PFN_DOWN(memory->search_start);
    unsigned long count = PFN_UP((u64)size);

    while (start + count < PFN_DOWN(PC_MEMORY_END)) {
        unsigned long taken = start - 1;

        if (!xa_find(&memory->pages, &taken, start + count, XA_PRESENT))
            return start << PAGE_SHIFT;
        start = taken + 2;
    }
    return 0;
}

/* Takes over one use of a page that is paid for. */
static int place_page(struct pc_vault *vault, unsigned long number, struct page *page, u64 value)
{
    u64 *entry = pc_memory_entry(vault, number << PAGE_SHIFT);

    if (!entry || fatal_signal_pending(current) ||
        xa_insert(&vault->memory.pages, number, page, PC_GFP_TRY)) {
        drop_page(page);
        return -ENOMEM;
    }
    smp_store_release(entry, value);
    cond_resched();
    return 0;
}

static struct page *new_page(gfp_t extra)
{
    struct page *page = alloc_page(PC_GFP_TRY | extra);

    if (page)
        atomic_long_set(users(page), 1);
    return page;
}

long pc_memory_map(struct pc_vault *vault, u32 address, u32 size, u32 protection)
{
    unsigned long count = PFN_UP((u64)size);
    unsigned long first;

    if (protection & ~KNOWN_PROTECTION)
        return -EINVAL;
    address = address ?: find_room(&vault->memory, size);
    if (!is_valid_range(address, size))
        return address ? -EINVAL : -ENOMEM;
    first = PFN_DOWN(address);
    if (xa_find(&vault->memory.pages, &(unsigned long){first}, first + count - 1, XA_PRESENT))
        return -EEXIST;
    if (!charge(vault, count))
        return -ENOMEM;
    for (unsigned long done = 0; done < count; done++) {
        struct page *page = new_page(__GFP_ZERO);

        if (!page || place_page(vault, first + done, page, make_entry(page, protection))) {
            refund(vault, count - done);
            pc_memory_unmap(vault, address, size);
            return -ENOMEM;
        }
    }
    return address;
}

int pc_memory_unmap(struct pc_vault *vault, u32 address, u32 size)
{
    struct xarray *pages = &vault->memory.pages;
    unsigned long number;
    struct page *page;

    if (!is_valid_range(address, size))
        return -EINVAL;
    xa_for_each_range(pages, number, page, PFN_DOWN(address), last_page(address, size))
        WRITE_ONCE(*entry_of(vault, number), 0);
    pc_user_tables_sync(vault->selected_in);
    xa_for_each_range(pages, number, page, PFN_DOWN(address), last_page(address, size)) {
        drop_page(xa_erase(pages, number));
        refund(vault, 1);
        cond_resched();
    }
    return 0;
}

void pc_memory_wipe(struct pc_vault *vault)
{
    pc_memory_unmap(vault, PC_MEMORY_START, PC_MEMORY_END - PC_MEMORY_START);
}

void pc_memory_release(struct pc_vault *vault)
{
    pc_memory_wipe(vault);
    refund(vault, vault->memory.page_count);
    xa_destroy(&vault->memory.pages);
}

static int check_mapped(struct pc_vault *vault, u32 address, u32 size)
{
    if (!is_valid_range(address, size))
        return -EINVAL;
    for (unsigned long number = PFN_DOWN(address); number <= last_page(address, size); number++)
        if (!xa_load(&vault->memory.pages, number))
            return -ENOMEM;
    return 0;
}

int pc_memory_protect(struct pc_vault *vault, u32 address, u32 size, u32 protection)
{
    int err = protection & ~KNOWN_PROTECTION ? -EINVAL : check_mapped(vault, address, size);

    if (err)
        return err;
    for (unsigned long number = PFN_DOWN(address); number <= last_page(address, size); number++)
        WRITE_ONCE(*entry_of(vault, number),
                   make_entry(xa_load(&vault->memory.pages, number), protection));
    pc_user_tables_sync(vault->selected_in);
    return 0;
}

int pc_memory_share(struct pc_vault *vault, u32 address, u32 size)
{
    int err = check_mapped(vault, address, size);

    if (err)
        return err;
    for (unsigned long number = PFN_DOWN(address); number <= last_page(address, size); number++)
        xa_set_mark(&vault->memory.pages, number, SHARED);
    return 0;
}

static int copy_one(struct pc_vault *copy, struct pc_vault *source, unsigned long number)
{
    struct page *original = xa_load(&source->memory.pages, number);
    bool is_shared = xa_get_mark(&source->memory.pages, number, SHARED);
    struct page *page = is_shared ? original : new_page(0);
    u64 flags = *entry_of(source, number) & ~PTE_PFN_MASK;

    if (!page)
        return -ENOMEM;
    if (is_shared)
        atomic_long_inc(users(page));
    else
        copy_page(page_address(page), page_address(original));
    if (place_page(copy, number, page, flags ? page_to_phys(page) | flags : 0))
        return -ENOMEM;
    if (is_shared)
        xa_set_mark(&copy->memory.pages, number, SHARED);
    return 0;
}

int pc_memory_copy(struct pc_vault *copy, struct pc_vault *source)
{
    unsigned long number;
    struct page *page;

    copy->memory.search_start = source->memory.search_start;
    xa_for_each(&source->memory.pages, number, page)
        if (!charge(copy, 1) || copy_one(copy, source, number))
            return -ENOMEM;
    return 0;
}

void *pc_memory_at(struct pc_vault *vault, u32 address)
{
    struct page *page = xa_load(&vault->memory.pages, PFN_DOWN(address));

    return page ? page_address(page) + offset_in_page(address) : NULL;
}

/* Moves bytes in the direction that the non-NULL pointer gives, as the page tables allow. */
static int transfer(struct pc_vault *vault, u32 address, u8 *to, const u8 *from, u32 size)
{
    for (u32 done = 0, piece; done < size; done += piece) {
        u32 at = address + done;
        void *bytes = pc_memory_at(vault, at);

        if (!bytes || !(*entry_of(vault, PFN_DOWN(at)) & (to ? _PAGE_PRESENT : _PAGE_RW)))
            return -EFAULT;
        piece = min_t(u32, size - done, PAGE_SIZE - offset_in_page(at));
        if (to)
            memcpy(to + done, bytes, piece);
        else
            memcpy(bytes, from + done, piece);
    }
    return 0;
}

int pc_memory_read(struct pc_vault *vault, u32 address, void *to, u32 size)
{
    return transfer(vault, address, to, NULL, size);
}

int pc_memory_write(struct pc_vault *vault, u32 address, const void *from, u32 size)
{
    return transfer(vault, address, NULL, from, size);
}
