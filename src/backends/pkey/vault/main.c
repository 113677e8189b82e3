/* The pkey back end's vault half. libc's first thread is the control lane, and adds the others. */
#include "abi/image.h"
#include "abi/pkey_vault.h"
#include "backends/pkey/vault/short_call.h"
#include "backends/refusals.h"
#include "vault/failure.h"
#include "vault/half.h"
#include "vault/setup.h"
#include "vault/support.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#define HEAP_STEP_SIZE (64 << 10)

/* A node in one of glibc's circular lists. */
struct list_node {
    struct list_node *next, *previous;
};

extern struct list_node _dl_stack_user __attribute__((weak));

static _Thread_local volatile struct pc_frame *frame;
static _Thread_local struct pc_call *call; /* NULL on the control lane */
static atomic_bool has_direct_entries;

/* The entry for every index that does not lead straight to a routine. The program chose `index`. */
static int64_t check_and_call(long a, long b, long c, long d, uint32_t index)
{
    (void)a, (void)b, (void)c, (void)d;
    if (index >= privcall_routine_count || privcall_routine_table[index]->is_setup ||
        privcall_routine_table[index]->argument_count != 0)
        return -EPERM;
    return pc_run_routine(privcall_routine_table[index], NULL).result;
}

/*
 * Tells the call gate what to call for each index. Once the vault is locked, an ordinary routine
 * without arguments may always run, so the gate calls it directly.
 */
static void publish_entries(void)
{
    uintptr_t entries[PC_IMAGE_MAX_ROUTINES];
    bool is_locked = atomic_load(&pc_locked);

    for (uint32_t i = 0; i < privcall_routine_count; i++) {
        const struct privcall_routine *routine = privcall_routine_table[i];
        bool is_direct = is_locked && !routine->is_setup && routine->argument_count == 0;
        entries[i] = is_direct ? (uintptr_t)routine->thunk : (uintptr_t)check_and_call;
    }
    syscall(PC_SYS_SET_ENTRIES, entries, (size_t)privcall_routine_count, check_and_call);
    atomic_store(&has_direct_entries, is_locked);
}

static int take_files(struct pc_call *own, int *fds, size_t count)
{
    (void)own;
    if ((size_t)syscall(PC_SYS_COUNT_FILES) != count)
        return -1;
    for (size_t i = 0; i < count; i++)
        fds[i] = PC_PKEY_FIRST_FILE + (int)i;
    return 0;
}

static void report_failures(volatile struct pc_frame *own_frame, void *window)
{
    pc_failure_use_lane(own_frame, window);
    syscall(PC_SYS_ON_REFUSAL, pc_note_refused_system_call);
}

static pc_pkey_entry step;

static void *serve(void *lanes_call)
{
    call = lanes_call;
    frame = (struct pc_frame *)syscall(PC_SYS_FRAME);
    if (call != NULL)
        report_failures(frame, (char *)frame + PC_PKEY_WINDOW_AT);
    /* The compiler takes it that syscall() never calls back, and would drop all these stores. */
    __asm__ volatile("" : : "r"(&call), "r"(&frame), "r"(lanes_call) : "memory");
    syscall(PC_SYS_SERVE, step);
    abort();
}

static void *serve_calls(void *unused)
{
    struct pc_call own = {0};

    (void)unused;
    return serve(&own);
}

/*
 * glibc lists the threads that bring their own stacks, the newest first, and from 2.41 on a child
 * of fork walks that list. But the nodes lie on those stacks, which a copy lacks. Nothing else that
 * a vault can do needs the list, and a lane's thread never ends.
 */
static void unlist_newest_thread(void)
{
    struct list_node *list = &_dl_stack_user;

    if (list == NULL)
        return;
    list->next = list->next->next;
    list->next->previous = list;
}

static long add_lane(uint64_t lane)
{
    long stack = syscall(PC_SYS_STACK, lane);
    pthread_t thread;

    if (stack < 0)
        return -errno;
    if (pc_start_thread(&thread, (void *)stack, PC_PKEY_STACK_SIZE, serve_calls, NULL) != 0)
        return -ENOMEM;
    unlist_newest_thread();
    return 0;
}

/*
 * The last fork handler before the fork, so that nothing is allocated after it. A heap never
 * shrinks, and a copy of all that a burst of calls has left free would take long.
 */
static void omit_free_memory(void)
{
    if (syscall(PC_SYS_OMIT_FREED) == 0)
        malloc_trim(0);
}

/* The first fork handler in a copy, so that the user's own handlers see the new process id. */
static void begin_copy(void)
{
    pc_renew_process_id();
    publish_entries();
}

static long run_exclusively(uint32_t command)
{
    long result = syscall(PC_SYS_EXCLUSIVE, 1L);

    if (result == 0 && command == PC_PKEY_EXIT)
        exit(0);
    if (result == 0)
        result = __real_fork();
    if (result < 0)
        result = -errno;
    syscall(PC_SYS_EXCLUSIVE, 0L);
    return result;
}

static long run_command(uint32_t command, uint64_t argument)
{
    if (command == PC_PKEY_ADD_LANE)
        return add_lane(argument);
    return command == PC_PKEY_COPY || command == PC_PKEY_EXIT ? run_exclusively(command) : -EINVAL;
}

/*
 * Sets the defaults of both control words. The gate gives the caller its own back. FNCLEX is slow,
 * so it runs only if the caller has left something to clear.
 */
static void reset_floating_point(void)
{
    static const uint32_t mxcsr = 0x1f80;
    static const uint16_t x87 = 0x37f;
    uint16_t callers_x87, status;

    __asm__ volatile("ldmxcsr %2; fnstcw %0; fnstsw %1"
                     : "=m"(callers_x87), "=a"(status)
                     : "m"(mxcsr));
    if (callers_x87 != x87 || status != 0)
        __asm__ volatile("fnclex; fldcw %0" : : "m"(x87));
}

static int64_t step(long a, long b, long c, long d, uint32_t index)
{
    (void)a, (void)b, (void)c, (void)d, (void)index;
    reset_floating_point();
    if (call == NULL) {
        frame->result = run_command(frame->request, frame->arguments[0]);
        return 0;
    }
    char *window = (char *)frame + PC_PKEY_WINDOW_AT;
    uint32_t short_index = frame->request - PC_PKEY_SHORT_CALL;
    if (short_index < privcall_routine_count) {
        pc_short_call_run(privcall_routine_table[short_index], (volatile void *)frame, window);
        return 0;
    }
    pc_dispatch(call, frame, window);
    if (!atomic_load_explicit(&has_direct_entries, memory_order_relaxed) && atomic_load(&pc_locked))
        publish_entries();
    return 0;
}

static void start(void)
{
    uintptr_t arena_end = getauxval(PC_AUXV_ARENA_END);

    pc_short_calls_prepare(getauxval(PC_AUXV_ARENA_START), arena_end);
    reset_floating_point();
    pc_use_one_heap(HEAP_STEP_SIZE); /* each system call is a signal here, and memory is locked */
    if (arena_end == 0 ||
        syscall(PC_SYS_SHARE, pc_shared_start, pc_shared_end - pc_shared_start) != 0 ||
        __real_pthread_atfork(omit_free_memory, NULL, begin_copy) != 0)
        abort();
    report_failures((struct pc_frame *)syscall(PC_SYS_FRAME), NULL); /* for the constructors */
}

static void run(void)
{
    pc_failure_use_lane(NULL, NULL);
    publish_entries();
    serve(NULL);
}

const struct pc_half pc_pkey_half = {.start = start, .run = run, .take_files = take_files};
