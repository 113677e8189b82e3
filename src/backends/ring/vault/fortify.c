/*
 * Debian's i386 libc.a has these four in a form that cannot go into a static PIE. Ours are weak,
 * since it has some of them in a second form too.
 */
#undef _FORTIFY_SOURCE

#include <string.h>

/* The link asks for this name, so that this file comes before libc's even for a later library. */
const char pc_ring_fortify = 0;

__attribute__((noreturn)) void __chk_fail(void);

static size_t checked(size_t size, size_t room)
{
    if (size > room)
        __chk_fail();
    return size;
}

__attribute__((weak)) void *__memcpy_chk(void *to, const void *from, size_t size, size_t room)
{
    return memcpy(to, from, checked(size, room));
}

__attribute__((weak)) void *__memmove_chk(void *to, const void *from, size_t size, size_t room)
{
    return memmove(to, from, checked(size, room));
}

__attribute__((weak)) void *__mempcpy_chk(void *to, const void *from, size_t size, size_t room)
{
    return mempcpy(to, from, checked(size, room));
}

__attribute__((weak)) void *__memset_chk(void *to, int byte, size_t size, size_t room)
{
    return memset(to, byte, checked(size, room));
}
