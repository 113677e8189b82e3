/*
 * Where the 64-bit flavour of a vault starts. On x86-64 it carries the vault halves of `process`
 * and `pkey`, so that a program holds one copy of the vault's code. Only the chosen half ever runs.
 */
#include "abi/pkey_vault.h"
#include "vault/half.h"
#include "vault/support.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <unistd.h>

static const struct pc_half *half;

static const struct pc_half *choose_half(void)
{
    if (getauxval(PC_AUXV_PKEY) == 0)
        return &pc_process_half;
#ifdef PC_CORE_ONLY
    _exit(PC_PKEY_EXIT_NO_HALF);
#else
    return &pc_pkey_half;
#endif
}

static void start(void)
{
    if (half != NULL)
        return;
    half = choose_half();
    half->start();
}

static void finish(void)
{
    if (half->finish != NULL)
        half->finish();
}

__attribute__((used, section(".preinit_array"))) static void (*const start_first)(void) = start;
__attribute__((used, section(".fini_array.00000"))) static void (*const finish_last)(void) = finish;

/* A half's own fork handlers must be the first, but the user's .preinit_array runs before ours. */
int __wrap_pthread_atfork(void (*before)(void), void (*in_source)(void), void (*in_copy)(void))
{
    start();
    if (half->note_fork_handlers != NULL)
        half->note_fork_handlers();
    return __real_pthread_atfork(before, in_source, in_copy);
}

int pc_backend_take_files(struct pc_call *call, int *fds, size_t count)
{
    return half->take_files(call, fds, count);
}

int main(void)
{
    half->run();
    return 1;
}
