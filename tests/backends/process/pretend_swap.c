#include "backends/process/pretend_swap.h"

#include <stdbool.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

static bool is_pretending;

void pretend_swap(void)
{
    is_pretending = true;
}

/* Takes libc's place for the library too. */
int sysinfo(struct sysinfo *info)
{
    int outcome = (int)syscall(SYS_sysinfo, info);

    info->totalswap += is_pretending;
    return outcome;
}
