/*
 * Go's runtime copies the environment through vector registers before any package starts. Each new
 * thread inherits those, and each signal saves them on a stack, where no later wipe could find
 * them. The runtime's first thread starts between that copy and its first signal, so this is the
 * one place to clear them.
 */
#include <pthread.h>
#include <string.h>

/* The loader's lazy binding has saved the registers no further below the caller than this. */
#define SAVED_STATE_MAX (12 << 10)

typedef int pthread_create_function(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
pthread_create_function real_pthread_create __asm__("__real_pthread_create");
pthread_create_function privcall_pthread_create __asm__("__wrap_pthread_create");

static __attribute__((noinline)) void clear_registers_and_stack(void)
{
    char below[SAVED_STATE_MAX];

    /* A callee may change all of these, and this function keeps nothing in them. */
    __asm__ volatile(".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
                     "pxor %%xmm\\n, %%xmm\\n\n"
                     ".endr" ::
                         : "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
                           "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
    explicit_bzero(below, sizeof below);
}

int privcall_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*start)(void *), void *argument)
{
    static _Atomic int has_cleared;

    if (!has_cleared)
        clear_registers_and_stack();
    has_cleared = 1;
    return real_pthread_create(thread, attributes, start, argument);
}
