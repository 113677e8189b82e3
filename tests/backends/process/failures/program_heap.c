/* Each allocation in the program, the library's and libc's included, asks the tracer first. */
#include "backends/process/failures/marks.h"

#include <stdlib.h>

__typeof__(malloc) __libc_malloc;
__typeof__(calloc) __libc_calloc;
__typeof__(realloc) __libc_realloc;

void *malloc(size_t size)
{
    return mark(MARK_ALLOCATION) ? __libc_malloc(size) : NULL;
}

void *calloc(size_t nmemb, size_t size)
{
    return mark(MARK_ALLOCATION) ? __libc_calloc(nmemb, size) : NULL;
}

void *realloc(void *ptr, size_t size)
{
    return mark(MARK_ALLOCATION) ? __libc_realloc(ptr, size) : NULL;
}
