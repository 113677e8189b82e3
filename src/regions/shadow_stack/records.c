/* A tree by address, like a page table, with a leaf for each page of stack that has had a frame. */
#include "regions/shadow_stack/records.h"

#include <stdatomic.h>
#include <stddef.h>

#define PAGE_BITS    12
#define BRANCH_BITS  11
#define ADDRESS_BITS 47
#define ROOT_SHIFT   (PAGE_BITS + 2 * BRANCH_BITS)
#define PAGE_FRAMES  ((1U << PAGE_BITS) / sizeof(struct pc_stack_frame))

/* A node's number; 0 for none yet. */
typedef _Atomic uint32_t link;

union node {
    link branches[1U << BRANCH_BITS];
    struct pc_frame_record records[PAGE_FRAMES];
};

struct pc_shadow {
    link last_node;
    link roots[1U << (ADDRESS_BITS - ROOT_SHIFT)];
    union node nodes[];
};

#define MAX_NODES ((PC_SHADOW_SIZE - sizeof(struct pc_shadow)) / sizeof(union node))

/* Whoever loses a race for the link wastes a node, but never touches its memory. */
static union node *follow(struct pc_shadow *shadow, link *branch)
{
    uint32_t number = *branch;

    if (number == 0) {
        uint32_t fresh = ++shadow->last_node;
        if (fresh >= MAX_NODES)
            return NULL;
        if (atomic_compare_exchange_strong(branch, &number, fresh))
            number = fresh;
    }
    return &shadow->nodes[number];
}

struct pc_frame_record *pc_shadow_record(struct pc_shadow *shadow,
                                         const struct pc_stack_frame *frame)
{
    uintptr_t address = (uintptr_t)frame;

    if (address >> ADDRESS_BITS != 0)
        return NULL;
    union node *node = follow(shadow, &shadow->roots[address >> ROOT_SHIFT]);
    for (int shift = ROOT_SHIFT - BRANCH_BITS; node != NULL && shift >= PAGE_BITS;
         shift -= BRANCH_BITS)
        node = follow(shadow, &node->branches[(address >> shift) % (1U << BRANCH_BITS)]);
    return node != NULL ? &node->records[address / sizeof *frame % PAGE_FRAMES] : NULL;
}
