/* Routines whose every answer the caller can work out for itself. */
#include <privcall/vault.h>

#include "load_values.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_llong calls;
static enum fault fault;
static uint32_t arrivals;

PRIVCALL_DEFINE_SETUP(plant, int, which)
{
    fault = which;
    return 0;
}

PRIVCALL_DEFINE(mix, uint64_t, wide, uint32_t, narrow)
{
    static atomic_int lies;
    static void *volatile lost;

    if (fault == LEAKS)
        lost = malloc(1);
    (void)lost;
    calls++;
    return mixed(wide, narrow) ^ (fault == LIES_ONCE && ++lies == 5000);
}

PRIVCALL_DEFINE(fail, uint8_t, code)
{
    calls++;
    return -code;
}

PRIVCALL_DEFINE(echo, privcall_in, in, privcall_out, out)
{
    calls++;
    return privcall_put(out, in.data, in.len) ?: (int64_t)in.len;
}

PRIVCALL_DEFINE(echo_file, privcall_file, file, privcall_out, out)
{
    calls++;
    return privcall_put(out, file.data, file.len) ?: (int64_t)file.len;
}

/* Holds its bytes until `count` threads are inside, which takes memory to its peak. */
PRIVCALL_DEFINE(meet, uint32_t, count, privcall_in, in, privcall_out, out)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t all_met = PTHREAD_COND_INITIALIZER;
    int err = privcall_put(out, in.data, in.len);

    pthread_mutex_lock(&mutex);
    if (++arrivals == count)
        pthread_cond_broadcast(&all_met);
    while (arrivals < count)
        pthread_cond_wait(&all_met, &mutex);
    pthread_mutex_unlock(&mutex);
    return err;
}

PRIVCALL_DEFINE(calls_seen)
{
    return calls;
}

PRIVCALL_DEFINE(heap_in_use)
{
    struct mallinfo2 heap = mallinfo2();

    return (int64_t)(heap.uordblks + heap.hblkhd);
}

PRIVCALL_DEFINE(process_id)
{
    return syscall(SYS_getpid);
}
