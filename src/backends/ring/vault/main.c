/* Starts the lanes, each a thread of libc's. Lane 0 is the main one, and takes the commands. */
#include "backends/ring/vault/runtime.h"

#include "abi/image.h"
#include "vault/failure.h"
#include "vault/setup.h"
#include "vault/support.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

unsigned char *pc_ring_lanes; /* set by entry.S */

static void *stacks[PC_RING_LANES];

/* What entry.S calls for each index: the routine itself, once it needs no further check. */
static pc_ring_thunk *_Atomic empty_calls[PC_IMAGE_MAX_ROUTINES];

int64_t pc_ring_check_and_call(uint32_t index)
{
    const struct privcall_routine *routine = privcall_routine_table[index];

    if (routine->is_setup || routine->argument_count != 0)
        return -EPERM;
    if (atomic_load(&pc_locked))
        empty_calls[index] = routine->thunk;
    return pc_run_routine(routine, NULL).result;
}

int pc_backend_take_files(struct pc_call *call, int *fds, size_t count)
{
    (void)call;
    if ((size_t)pc_service(PC_SERVICE_COUNT_FILES, 0, 0, 0, 0) != count)
        return -1;
    for (size_t i = 0; i < count; i++)
        fds[i] = PC_FIRST_FILE + (int)i;
    return 0;
}

static void *serve_lane(void *memory)
{
    void *window = (unsigned char *)memory + PC_RING_WINDOW_AT;
    struct pc_call call = {0};

    pc_failure_use_lane(memory, window);
    pc_ring_serve(pc_dispatch, &call, memory, window, empty_calls, privcall_routine_count);
}

static int add_lane(void)
{
    if (pc_ring_lane_count == PC_RING_LANES)
        return -EINVAL;

    void *stack =
        mmap(NULL, PC_RING_STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack == MAP_FAILED)
        return -ENOMEM;
    pc_ring_may_clone = true;
    int err = pc_start_thread(&(pthread_t){0}, stack, PC_RING_STACK_SIZE, serve_lane,
                              pc_ring_lanes + pc_ring_lane_count * PC_RING_LANE_SIZE);
    pc_ring_may_clone = false;
    if (err != 0) {
        munmap(stack, PC_RING_STACK_SIZE);
        return -ENOMEM;
    }
    stacks[pc_ring_lane_count++] = stack;
    return 0;
}

static int copy_vault(void)
{
    int result = pc_service(PC_SERVICE_EXCLUSIVE, true, 0, 0, 0);

    if (result != 0)
        return result;
    result = __real_fork();
    if (result < 0)
        result = -errno;
    /* A copy starts with lane 0 alone. */
    while (result == 0 && pc_ring_lane_count > 1)
        munmap(stacks[--pc_ring_lane_count], PC_RING_STACK_SIZE);
    pc_service(PC_SERVICE_EXCLUSIVE, false, 0, 0, 0);
    return result;
}

static int run_command(uint32_t command)
{
    switch (command) {
    case PC_COMMAND_NONE:
        return 0;
    case PC_COMMAND_ADD_LANE:
        return add_lane();
    case PC_COMMAND_COPY:
        pc_ring_may_clone = true;
        int result = copy_vault();
        pc_ring_may_clone = false;
        return result;
    case PC_COMMAND_EXIT:
        if (pc_service(PC_SERVICE_EXCLUSIVE, true, 0, 0, 0) != 0)
            return -EBUSY;
        exit(0);
    default:
        return -EINVAL;
    }
}

static void take_command(struct pc_call *call, volatile struct pc_frame *frame, void *window)
{
    (void)call;
    (void)window;
    frame->result = run_command(frame->request);
}

static void before_constructors(void)
{
    pc_ring_has_tls = true;
    pc_failure_use_lane((struct pc_frame *)pc_ring_lanes, NULL);
}

__attribute__((used, section(".preinit_array"))) static void (*const run_first)(void) =
    before_constructors;

int main(void)
{
    pc_failure_use_lane(NULL, NULL);
    /* Each further arena would reserve a megabyte, and reserved memory is real memory here. */
    mallopt(M_ARENA_MAX, 1);
    if (pc_service(PC_SERVICE_SHARE, pc_address(pc_shared_start),
                   (uint32_t)(pc_shared_end - pc_shared_start), 0, 0) != 0)
        abort();
    for (uint32_t i = 0; i < privcall_routine_count; i++)
        empty_calls[i] = pc_ring_unchecked_call;
    pc_ring_serve(take_command, NULL, (struct pc_frame *)pc_ring_lanes, NULL, NULL, 0);
}
