#include "vault/buffer.h"

#include "abi/frame.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* The heap never shrinks, so a rare large call gets pages that can go back to the kernel. */
#define LARGEST_ON_HEAP (2U << 20)

bool pc_buffer_may_lock = true;

static char *allocate(size_t size)
{
    if (size <= LARGEST_ON_HEAP)
        return malloc(size);
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    /* Where locking is a must, the mapping is locked already or has failed. */
    if (pc_buffer_may_lock)
        (void)mlock2(pages, size, MLOCK_ONFAULT);
    return pages;
}

void pc_buffer_release(struct pc_buffer *buffer)
{
    if (buffer->data == NULL)
        return;
    explicit_bzero(buffer->data, buffer->len);
    if (buffer->capacity <= LARGEST_ON_HEAP)
        free(buffer->data);
    else
        munmap(buffer->data, buffer->capacity);
    *buffer = (struct pc_buffer){0};
}

bool pc_buffer_reserve(struct pc_buffer *buffer, size_t count)
{
    if (count < buffer->capacity - buffer->len)
        return true;

    size_t needed = buffer->len + count + 1;
    size_t doubled = buffer->capacity * 2;
    if (doubled > PC_MAX_CALL_BYTES + 2)
        doubled = PC_MAX_CALL_BYTES + 2;
    struct pc_buffer grown = {.len = buffer->len, .capacity = needed > doubled ? needed : doubled};
    grown.data = allocate(grown.capacity);
    if (grown.data == NULL)
        return false;
    if (buffer->len != 0)
        memcpy(grown.data, buffer->data, buffer->len);
    pc_buffer_release(buffer);
    *buffer = grown;
    return true;
}
