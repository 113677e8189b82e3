/* What the back ends' vault halves have in common. */
#pragma once

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

/* libc's own functions, which link.rsp keeps from the user's code. */
pid_t __real_fork(void);
__typeof__(pthread_atfork) __real_pthread_atfork;
__typeof__(pthread_create) __real_pthread_create;

/* The page-aligned bounds of all PRIVCALL_SHARED variables, from vault.ld. */
extern char pc_shared_start[], pc_shared_end[];

/* Call this in each new copy, before any of the user's code runs there. */
void pc_renew_process_id(void);

/* Starts a lane's thread on the given stack. Gives 0 or an errno. */
static inline int pc_start_thread(pthread_t *thread, void *stack, size_t stack_size,
                                  void *(*start)(void *), void *argument)
{
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    int err = pthread_attr_setstack(&attributes, stack, stack_size);
    if (err == 0)
        err = __real_pthread_create(thread, &attributes, start, argument);
    pthread_attr_destroy(&attributes);
    return err;
}

/* Keeps all that is ever allocated in one range, which grows in steps and never shrinks. */
static inline void pc_use_one_heap(int step_size)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
    mallopt(M_TOP_PAD, step_size);
}

/* Puts the PRIVCALL_SHARED variables in pages that a fork shares. Gives 0 or an errno. */
static inline int pc_share_variables(void)
{
    size_t size = (size_t)(pc_shared_end - pc_shared_start);
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (pages == MAP_FAILED)
        return errno;
    /* In a debug build, ASan would report a memcpy of the gaps between the variables. */
    for (size_t i = 0; i < size; i++)
        pages[i] = ((volatile char *)pc_shared_start)[i];
    if (mremap(pages, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, pc_shared_start) == MAP_FAILED)
        return errno;
    return 0;
}
