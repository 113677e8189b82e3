// SPDX-License-Identifier: MIT OR GPL-2.0
/* Loads, copies and ends a vault, and adds its lanes. */
#include "vault.h"

#include <linux/mman.h>
#include <linux/random.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#define IMAGE_START  SZ_16M
#define IMAGE_SPREAD SZ_512M
#define IMAGE_LIMIT  SZ_512M
#define MAPS_START   (SZ_1G + SZ_512M)
#define MAPS_SPREAD  SZ_512M
#define LANES_SPREAD SZ_128M

#define LANE_PAGES (PC_RING_LANE_SIZE / PAGE_SIZE)

/*
 * The most that a vault's pool can hold for its lanes, with their tables. It is charged at the
 * start, since the program's first touch of a window has no way to fail.
 */
#define RESERVED_PAGES (PC_RING_LANES * (LANE_PAGES + 1) + 32)

static u32 random_pages(u32 spread)
{
    return (get_random_u32() % spread) & PAGE_MASK;
}

static void free_vault(struct kref *references)
{
    struct pc_vault *vault = container_of(references, struct pc_vault, references);

    pc_memory_release(vault);
    pc_pool_release(&vault->pool);
    pc_account_refund(vault->account, RESERVED_PAGES);
    pc_account_put(vault->account);
    kfree(vault);
}

void pc_vault_put(struct pc_vault *vault)
{
    kref_put(&vault->references, free_vault);
}

static bool make_tables(struct pc_vault *vault)
{
    for (unsigned int i = 0; i < PC_VAULT_TABLES; i++) {
        vault->memory.tables[i] = pc_pool_page(&vault->pool);
        if (!vault->memory.tables[i])
            return false;
    }
    vault->window_table = pc_pool_page(&vault->pool);
    vault->record_table = pc_pool_page(&vault->pool);
    return vault->window_table && vault->record_table;
}

static struct pc_vault *new_vault(void)
{
    struct pc_vault *vault = kzalloc(sizeof(*vault), PC_GFP_TRY);

    if (!vault)
        return NULL;
    vault->account = pc_account_get();
    if (!vault->account || !pc_account_charge(vault->account, RESERVED_PAGES)) {
        if (vault->account)
            pc_account_put(vault->account);
        kfree(vault);
        return NULL;
    }
    kref_init(&vault->references);
    init_waitqueue_head(&vault->sleepers);
    pc_pool_init(&vault->pool, PC_GFP_TRY);
    xa_init(&vault->memory.pages);
    if (make_tables(vault))
        return vault;
    pc_vault_put(vault);
    return NULL;
}

static struct pc_vault *or_error(struct pc_vault *vault, int err)
{
    if (err >= 0)
        return vault;
    pc_vault_put(vault);
    return ERR_PTR(err);
}

/* One page, seen twice: as a supervisor page by ring 2, and as a user page by the program. */
static int share_page(struct pc_vault *vault, u32 offset)
{
    u64 *in_vault = pc_memory_entry(vault, vault->windows_address + offset);
    u64 *in_program =
        pc_table_entry(&vault->pool, vault->window_table, PC_LEVEL_PMD, PC_LEVEL_PTE, offset);
    void *page = in_vault && in_program ? pc_pool_page(&vault->pool) : NULL;

    if (!page)
        return -ENOMEM;
    smp_store_release(in_vault, __pa(page) | PC_PAGE_WRITABLE);
    smp_store_release(in_program, __pa(page) | PC_PAGE_WRITABLE | _PAGE_USER);
    return 0;
}

int pc_vault_map_window(struct pc_vault *vault, unsigned int index, gfp_t gfp)
{
    struct pc_vault_lane *lane = &vault->lanes[index];
    int err = 0;

    vault->pool.gfp = gfp;
    while (lane->shared_pages < LANE_PAGES && !err) {
        err = share_page(vault, (index * LANE_PAGES + lane->shared_pages) * PAGE_SIZE);
        lane->shared_pages += !err;
    }
    vault->pool.gfp = PC_GFP_TRY;
    return err;
}

void pc_vault_update_open_lanes(struct pc_vault *vault)
{
    u32 count = vault->is_exclusive ? 1 : vault->lane_count;

    pc_user_tables_open_lanes(vault->selected_in, vault->cause_of_death ? 0 : count);
}

int pc_vault_add_lane(struct pc_vault *vault, u32 eip, u32 esp, u32 tls)
{
    unsigned int index = vault->lane_count;
    struct pc_lane_record *record;

    if (index == PC_RING_LANES || pc_vault_map_window(vault, index, PC_GFP_TRY))
        return -ENOMEM;
    record = pc_pool_page(&vault->pool);
    if (!record)
        return -ENOMEM;
    record->tls = tls;
    record->entry = (typeof(record->entry)){eip, PC_VAULT_CS, esp, PC_VAULT_SS};
    smp_store_release(&vault->record_table[index], __pa(record) | PC_PAGE_WRITABLE);
    vault->lanes[index].record = record;
    vault->lane_count++;
    pc_vault_update_open_lanes(vault);
    return index;
}

static int load_segment(struct pc_vault *vault, u32 base, const struct pc_ring_segment *segment)
{
    u32 address = base + segment->address;
    u32 start = address & PAGE_MASK;
    u32 size = address - start + segment->size;
    long mapped;

    if (segment->address > IMAGE_LIMIT || segment->size > IMAGE_LIMIT - segment->address ||
        segment->byte_count > segment->size)
        return -EINVAL;
    mapped = pc_memory_map(vault, start, size, segment->protection);
    if (mapped < 0)
        return mapped;
    for (u32 done = 0, piece; done < segment->byte_count; done += piece) {
        piece = min_t(u32, segment->byte_count - done, PAGE_SIZE - offset_in_page(address + done));
        if (copy_from_user(pc_memory_at(vault, address + done),
                           u64_to_user_ptr(segment->bytes + done), piece))
            return -EFAULT;
    }
    return 0;
}

static int load(struct pc_vault *vault, const struct pc_ring_program *program)
{
    u32 base = IMAGE_START + random_pages(IMAGE_SPREAD);
    long stack;

    if (program->segment_count == 0 || program->segment_count > PC_RING_MAX_SEGMENTS)
        return -EINVAL;
    vault->memory.search_start = MAPS_START + random_pages(MAPS_SPREAD);
    vault->windows_address = PC_MEMORY_END + PAGE_SIZE + random_pages(LANES_SPREAD);
    for (unsigned int i = 0; i < program->segment_count; i++) {
        int err = load_segment(vault, base, &program->segments[i]);

        if (err)
            return err;
    }
    stack = pc_memory_map(vault, 0, PC_RING_STACK_SIZE, PROT_READ | PROT_WRITE);
    if (stack < 0)
        return stack;
    return pc_vault_add_lane(vault, base + program->entry, stack + PC_RING_STACK_SIZE, 0);
}

struct pc_vault *pc_vault_load(const struct pc_ring_program *program)
{
    struct pc_vault *vault = new_vault();

    return vault ? or_error(vault, load(vault, program)) : ERR_PTR(-ENOMEM);
}

/* As with fork, only the lane that asked goes on in the copy, where its request gives 0. */
static int copy_state(struct pc_vault *copy, struct pc_vault *source)
{
    struct pc_lane_record *record;

    copy->windows_address = source->windows_address;
    copy->handler = source->handler;
    copy->is_exclusive = true;
    if (pc_vault_add_lane(copy, 0, 0, 0) < 0)
        return -ENOMEM;
    record = copy->lanes[0].record;
    *record = *source->lanes[0].record;
    record->eax = 0;
    record->state = PC_LANE_SUSPENDED;
    return pc_memory_copy(copy, source);
}

struct pc_vault *pc_vault_copy(struct pc_vault *source)
{
    struct pc_vault *copy = new_vault();

    return copy ? or_error(copy, copy_state(copy, source)) : ERR_PTR(-ENOMEM);
}

void pc_vault_end(struct pc_vault *vault, u32 cause)
{
    if (vault->cause_of_death)
        return;
    vault->cause_of_death = cause;
    pc_vault_update_open_lanes(vault);
    pc_user_tables_sync(vault->selected_in);
    wake_up_all(&vault->sleepers);
    for (unsigned int i = 0; i < vault->lane_count; i++)
        pc_files_drop(&vault->lanes[i]);
    pc_memory_wipe(vault);
}
