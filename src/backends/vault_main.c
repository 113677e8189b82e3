#include "vault/half.h"

#include "abi/pkey_vault.h"

#include <sys/auxv.h>

static const struct pc_half *half;

void pc_start_half(void)
{
    if (half != NULL)
        return;
    half = getauxval(PC_AT_PKEY) != 0 ? &pc_pkey_half : &pc_process_half;
    half->start();
}

static void finish(void)
{
    if (half->finish != NULL)
        half->finish();
}

__attribute__((used,
               section(".preinit_array"))) static void (*const start_first)(void) = pc_start_half;
__attribute__((used, section(".fini_array.00000"))) static void (*const finish_last)(void) = finish;

int pc_backend_take_files(struct pc_call *call, int *fds, size_t count)
{
    return half->take_files(call, fds, count);
}

int main(void)
{
    half->run();
    return 1;
}
