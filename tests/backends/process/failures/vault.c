/* A vault in which each allocation, libc's own included, asks the tracer first. */
#include <privcall/vault.h>

#include "marks.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>

__typeof__(malloc) __real_malloc, __wrap_malloc;
__typeof__(calloc) __real_calloc, __wrap_calloc;
__typeof__(aligned_alloc) __real_aligned_alloc, __wrap_aligned_alloc;
__typeof__(free) __real_free, __wrap_free;

static int64_t value;
static _Atomic int64_t blocks;

static void *counted(void *block)
{
    blocks += block != NULL;
    return block;
}

void *__wrap_malloc(size_t size)
{
    return mark(MARK_ALLOCATION) ? counted(__real_malloc(size)) : NULL;
}

void *__wrap_calloc(size_t count, size_t size)
{
    return mark(MARK_ALLOCATION) ? counted(__real_calloc(count, size)) : NULL;
}

void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
    return mark(MARK_ALLOCATION) ? counted(__real_aligned_alloc(alignment, size)) : NULL;
}

void __wrap_free(void *block)
{
    blocks -= block != NULL;
    __real_free(block);
}

PRIVCALL_DEFINE_SETUP(set, int64_t, new_value)
{
    value = new_value;
    return 0;
}

/* Sends the file to both outputs, and the input after it to the first. */
PRIVCALL_DEFINE(join, privcall_in, in, privcall_file, file, privcall_out, out, privcall_file_out,
                file_out)
{
    int err = privcall_put(out, file.data, file.len);

    err |= privcall_put(out, in.data, in.len);
    err |= privcall_put(file_out, file.data, file.len);
    return err != 0 ? err : value;
}

PRIVCALL_DEFINE(process_id)
{
    return syscall(SYS_getpid);
}

PRIVCALL_DEFINE(blocks)
{
    return blocks;
}

PRIVCALL_DEFINE(descriptors)
{
    int count = 0;

    /* The one fcntl that the helper's filter allows. */
    for (int fd = 0; fd < 64; fd++)
        count += fcntl(fd, F_GET_SEALS) >= 0 || errno != EBADF;
    return count;
}
