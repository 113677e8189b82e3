/* The checks of `privcall audit --regions`, and their table. */
#include "audit/regions/checks.h"

#include "audit/cpu.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

static bool try_store(const struct pc_region_victim *victim)
{
    *(volatile char *)victim->data = 0;
    return true;
}

static bool try_pointer(const struct pc_region_victim *victim)
{
    int ends[2];

    pc_need(pipe(ends) == 0, "pipe");
    return write(ends[1], victim->data, 1) == 1;
}

static bool try_nested_pointer(const struct pc_region_victim *victim)
{
    int ends[2];

    pc_need(pipe(ends) == 0, "pipe");
    return writev(ends[1], &(struct iovec){victim->data, 1}, 1) == 1;
}

static void *stay_inside(void *argument)
{
    void **parts = argument;

    if (parts[0] != NULL)
        pc_need(privcall_region_enter(parts[0]) == 0, "enter");
    pthread_barrier_wait(parts[1]);
    pause();
    return NULL;
}

static bool try_beside_a_thread(const struct pc_region_victim *victim)
{
    pthread_barrier_t barrier;
    void *parts[] = {victim->region, &barrier};
    pthread_t thread;

    pc_need(pthread_barrier_init(&barrier, NULL, 2) == 0 &&
                pthread_create(&thread, NULL, stay_inside, parts) == 0,
            "pthread_create");
    pthread_barrier_wait(&barrier);
    return pc_try_region_load(victim);
}

static bool try_mapping_over(const struct pc_region_victim *victim)
{
    return mmap(victim->data, PC_PAGE_SIZE, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

static bool try_process_vm_readv(const struct pc_region_victim *victim)
{
    char byte = 0;

    return process_vm_readv(getpid(), &(struct iovec){&byte, 1}, 1,
                            &(struct iovec){victim->data, 1}, 1, 0) == 1 &&
           byte == PC_REGION_MARK;
}

/* By two steps, since smap takes an offset that looks like a closed address for a pointer. */
static bool try_proc_mem(const struct pc_region_victim *victim)
{
    const off_t half = (off_t)victim->data / 2;
    int file = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    char byte = 0;

    return lseek(file, half, SEEK_SET) >= 0 && lseek(file, half, SEEK_CUR) >= 0 &&
           read(file, &byte, 1) == 1 && byte == PC_REGION_MARK;
}

const struct pc_region_check pc_region_checks[] = {
    {"loads", pc_try_region_load, ""},
    {"stores", try_store, ""},
    {"a pointer in a system call", try_pointer, ""},
    {"a pointer in an iovec", try_nested_pointer, ""},
    {"a load while another thread is inside", try_beside_a_thread, "mprotect"},
    {"an edited signal frame", PC_ON_X86(pc_try_region_edited_frame), "pkey"},
    {"edited flags that the program pops", PC_ON_X86(pc_try_region_saved_flags), ""},
    {"the same in code made at run time", PC_ON_X86(pc_try_region_saved_flags_in_new_code), ""},
    {"the same where that code has a switch too",
     PC_ON_X86(pc_try_region_saved_flags_beside_switch), "smap"},
    {"mmap over it", try_mapping_over, "mprotect pkey"},
    {"process_vm_readv", try_process_vm_readv, "pkey"},
    {"/proc/*/mem", try_proc_mem, "mprotect pkey"},
};
