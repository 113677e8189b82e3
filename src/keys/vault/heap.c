/* libcrypto's allocator in the vault. */
#include "keys/vault/heap.h"

#include <malloc.h>
#include <openssl/crypto.h>
#include <string.h>

static void *allocate(size_t size, const char *file, int line)
{
    (void)file, (void)line;
    return size != 0 ? malloc(size) : NULL;
}

static void release(void *block, const char *file, int line)
{
    (void)file, (void)line;
    if (block != NULL)
        explicit_bzero(block, malloc_usable_size(block));
    free(block);
}

/* realloc would leave the old block as it was. */
static void *reallocate(void *old, size_t size, const char *file, int line)
{
    size_t old_size = malloc_usable_size(old);
    void *block = allocate(size, file, line);

    if (block != NULL && old != NULL)
        memcpy(block, old, old_size < size ? old_size : size);
    if (block != NULL || size == 0)
        release(old, file, line);
    return block;
}

bool pc_heap_start(void)
{
    return CRYPTO_set_mem_functions(allocate, reallocate, release);
}
