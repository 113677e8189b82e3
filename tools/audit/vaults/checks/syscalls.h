/* Each system call both through libc, which a guard may emulate, and straight to the kernel. */
#pragma once

#include "audit/vaults/checks/checks.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PC_READ_WRITE (PROT_READ | PROT_WRITE)
#define PC_ANONYMOUS  (MAP_PRIVATE | MAP_ANONYMOUS)

enum pc_route {
    PC_THROUGH_LIBC,
    PC_DIRECT,
    PC_ROUTE_COUNT,
};

static inline char *pc_mmap(enum pc_route route, void *address, int access, int flags, int fd)
{
    return route == PC_THROUGH_LIBC
               ? mmap(address, PC_PAGE_SIZE, access, flags, fd, 0)
               : (char *)syscall(SYS_mmap, address, PC_PAGE_SIZE, access, flags, fd, 0L);
}

/* The direct route tries both system calls that can do it. */
static inline void pc_mprotect(enum pc_route route, void *address, size_t size, int access)
{
    if (route == PC_THROUGH_LIBC)
        mprotect(address, size, access);
    else if (syscall(SYS_mprotect, address, size, access) != 0)
        syscall(SYS_pkey_mprotect, address, size, access, -1);
}

/* To one page at `target`. An old size of 0 asks for a second view of the same page. */
static inline void pc_mremap(enum pc_route route, void *page, size_t old_size, void *target)
{
    const int flags = MREMAP_MAYMOVE | MREMAP_FIXED;

    if (route == PC_THROUGH_LIBC)
        mremap(page, old_size, PC_PAGE_SIZE, flags, target);
    else
        syscall(SYS_mremap, page, old_size, PC_PAGE_SIZE, flags, target);
}

static inline char *pc_new_pages(size_t count)
{
    char *pages = mmap(NULL, count * PC_PAGE_SIZE, PC_READ_WRITE, PC_ANONYMOUS, -1, 0);

    if (pages == MAP_FAILED)
        pc_give_up("mmap", strerror(errno));
    return pages;
}
