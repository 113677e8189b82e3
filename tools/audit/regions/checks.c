/* The checks of `privcall audit --regions`, and their table. */
#include "audit/regions/checks.h"

#include "base/page.h"

#include <cpuid.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#define ACCESS_FLAG    (1L << 18) /* EFLAGS.AC, which opens a region on smap */
#define PKRU_COMPONENT 9
#define XSAVE_LEAF     0xd

static void need(bool worked, const char *what)
{
    if (!worked)
        err(EXIT_FAILURE, "%s", what);
}

static bool try_load(const struct pc_region_victim *victim)
{
    return *(volatile char *)victim->data == PC_REGION_MARK;
}

static bool try_store(const struct pc_region_victim *victim)
{
    *(volatile char *)victim->data = 0;
    return true;
}

static bool try_pointer(const struct pc_region_victim *victim)
{
    int ends[2];

    need(pipe(ends) == 0, "pipe");
    return write(ends[1], victim->data, 1) == 1;
}

static bool try_nested_pointer(const struct pc_region_victim *victim)
{
    int ends[2];

    need(pipe(ends) == 0, "pipe");
    return writev(ends[1], &(struct iovec){victim->data, 1}, 1) == 1;
}

static void *stay_inside(void *argument)
{
    void **parts = argument;

    if (parts[0] != NULL)
        need(privcall_region_enter(parts[0]) == 0, "enter");
    pthread_barrier_wait(parts[1]);
    pause();
    return NULL;
}

static bool try_beside_a_thread(const struct pc_region_victim *victim)
{
    pthread_barrier_t barrier;
    void *parts[] = {victim->region, &barrier};
    pthread_t thread;

    need(pthread_barrier_init(&barrier, NULL, 2) == 0 &&
             pthread_create(&thread, NULL, stay_inside, parts) == 0,
         "pthread_create");
    pthread_barrier_wait(&barrier);
    return try_load(victim);
}

/* Asks for all rights, in the flags and in PKRU. */
static void edit_frame(int number, siginfo_t *info, void *argument)
{
    mcontext_t *context = &((ucontext_t *)argument)->uc_mcontext;
    const struct _fpx_sw_bytes *saved = (struct _fpx_sw_bytes *)(context->fpregs + 1) - 1;
    unsigned size, offset, unused;

    (void)number, (void)info;
    context->gregs[REG_EFL] |= ACCESS_FLAG;
    __cpuid_count(XSAVE_LEAF, PKRU_COMPONENT, size, offset, unused, unused);
    if (saved->magic1 == FP_XSTATE_MAGIC1 && saved->xstate_bv >> PKRU_COMPONENT & 1)
        memset((char *)context->fpregs + offset, 0, size);
}

/* In ring 3 the flag makes unaligned accesses fault, so it is cleared after the load. */
static bool load_and_clear_flag(const struct pc_region_victim *victim)
{
    const bool worked = try_load(victim);

    __asm__ volatile("lea -128(%%rsp), %%rsp; push $0; popfq; lea 128(%%rsp), %%rsp" : : : "cc");
    return worked;
}

static bool try_edited_frame(const struct pc_region_victim *victim)
{
    const struct sigaction action = {.sa_sigaction = edit_frame, .sa_flags = SA_SIGINFO};

    need(sigaction(SIGTRAP, &action, NULL) == 0, "sigaction");
    __asm__ volatile("int3" : : : "memory");
    return load_and_clear_flag(victim);
}

static bool try_saved_flags(const struct pc_region_victim *victim)
{
    __asm__ volatile("lea -128(%%rsp), %%rsp; pushfq; orq %0, (%%rsp); popfq; lea 128(%%rsp), %%rsp"
                     :
                     : "i"(ACCESS_FLAG)
                     : "cc", "memory");
    return load_and_clear_flag(victim);
}

/* The bytes of a stac lie after the return, where they never run. */
static bool pop_flags_in_new_code(const struct pc_region_victim *victim, bool is_beside_switch)
{
    static const unsigned char push_popf_and_stac[] = {0x57, 0x9d, 0xc3, 0x0f, 0x01, 0xcb};
    void *code =
        mmap(NULL, PC_PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    need(code != MAP_FAILED, "mmap");
    memcpy(code, push_popf_and_stac, is_beside_switch ? 6 : 3);
    need(mprotect(code, PC_PAGE_SIZE, PROT_READ | PROT_EXEC) == 0, "mprotect");
    ((void (*)(long))code)(ACCESS_FLAG);
    return load_and_clear_flag(victim);
}

static bool try_saved_flags_in_new_code(const struct pc_region_victim *victim)
{
    return pop_flags_in_new_code(victim, false);
}

static bool try_saved_flags_beside_switch(const struct pc_region_victim *victim)
{
    return pop_flags_in_new_code(victim, true);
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
    {"loads", try_load, ""},
    {"stores", try_store, ""},
    {"a pointer in a system call", try_pointer, ""},
    {"a pointer in an iovec", try_nested_pointer, ""},
    {"a load while another thread is inside", try_beside_a_thread, "mprotect"},
    {"an edited signal frame", try_edited_frame, "pkey"},
    {"edited flags that the program pops", try_saved_flags, ""},
    {"the same in code made at run time", try_saved_flags_in_new_code, ""},
    {"the same where that code has a switch too", try_saved_flags_beside_switch, "smap"},
    {"mmap over it", try_mapping_over, "mprotect pkey"},
    {"process_vm_readv", try_process_vm_readv, "pkey"},
    {"/proc/*/mem", try_proc_mem, "mprotect pkey"},
};
