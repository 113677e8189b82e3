/* Opens, copies and closes a vault on the ring back end. */
#include "backends/ring/host/ring.h"

#include "abi/image.h"
#include "base/error.h"
#include "host/failure.h"

#include <privcall/privcall.h>

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define CLOSE_TIMEOUT_MS  2000
#define NO_PERF_FOR_USERS 3 /* Debian's default */

/* Each holds the area. This avoids malloc, which is locked during a fork. */
static int new_instance(uint32_t timeout_ms, struct pc_instance **instance)
{
    int err = pc_ring_hold_area();
    if (err != 0)
        return err;

    *instance =
        mmap(NULL, sizeof **instance, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (*instance == MAP_FAILED) {
        pc_ring_release_area();
        return pc_fail(ENOMEM, "ring: out of memory");
    }
    **instance = (struct pc_instance){.timeout_ms = timeout_ms, .is_starting = true};
    return 0;
}

static void forget(struct pc_instance *instance)
{
    munmap(instance, sizeof *instance);
    pc_ring_release_area();
}

static void destroy(struct pc_instance *instance)
{
    pc_ring_request(PC_RING_DESTROY, instance->id, 0, 0);
    forget(instance);
}

/* Hardware tracing records every ring above 0, and no module can prevent that. */
static int check_tracing_is_off(void)
{
    char level[8] = "";
    int file = open("/proc/sys/kernel/perf_event_paranoid", O_RDONLY | O_CLOEXEC);

    if (file >= 0) {
        if (read(file, level, sizeof level - 1) < 0)
            level[0] = '\0';
        close(file);
    }
    if (strtol(level, NULL, 10) >= NO_PERF_FOR_USERS)
        return 0;
    return pc_fail(ENOTSUP, "ring: an intruder's code could trace a vault with perf; set "
                            "kernel.perf_event_paranoid=3 and mount /proc, or accept the gap with "
                            "PRIVCALL_ACCEPT=code-gaps");
}

static int check_for_code_gaps(void)
{
    long gaps = pc_ring_request(PC_RING_GAPS, 0, 0, 0);

    if (gaps < 0)
        return pc_ring_fail_request(gaps);
    if (gaps == 0)
        return check_tracing_is_off();
    return pc_fail(
        ENOTSUP,
        "ring: %s; use the process back end, or accept the gap with PRIVCALL_ACCEPT=code-gaps",
        gaps & PC_RING_GAP_MELTDOWN
            ? "this CPU has the Meltdown flaw, by which code can read a vault"
            : "this kernel cannot keep users from tracing a vault with perf");
}

static int start(struct pc_instance *instance, const struct pc_ring_program *program)
{
    long id = pc_ring_request(PC_RING_CREATE, (uintptr_t)program, 0, 0);

    if (id < 0)
        return pc_ring_fail_request(id);
    instance->id = (uint32_t)id;
    pc_ring_reset_after_fork();

    int err = (int)pc_ring_command(instance, PC_COMMAND_NONE, instance->timeout_ms);
    if (err != -EOWNERDEAD && err != -ETIMEDOUT)
        return err;
    pc_failure_take_at_start((struct pc_frame *)pc_ring_lane_address(instance, 0), err);
    return pc_fail(-err, "ring: as it started, %s", privcall_error());
}

static int open_vault(const struct pc_launch *launch, struct pc_instance **opened)
{
    struct pc_ring_program program;
    struct pc_instance *instance;

    int err = pc_ring_describe(launch->program, launch->program_size, &program);
    if (err == 0)
        err = new_instance(launch->timeout_ms, &instance);
    if (err != 0)
        return err;

    err = launch->accepts_code_gaps ? 0 : check_for_code_gaps();
    if (err == 0)
        err = start(instance, &program);
    if (err == 0)
        *opened = instance;
    else
        destroy(instance);
    return err;
}

/* A lane costs nothing until its first call, at which the gate refuses and step.c makes it. */
static int activate(struct pc_instance *instance, struct pc_lanes *lanes, _Atomic uint32_t *usable)
{
    for (uint32_t i = 0; i < PC_MAX_LANES; i++)
        pc_ring_set_up_lane(instance, &lanes->lane[i], i + 1);
    atomic_store(usable, PC_MAX_LANES);
    return 0;
}

static int copy_vault(struct pc_instance *source, bool for_child, struct pc_instance **made)
{
    struct pc_instance *copy;

    int err = new_instance(source->timeout_ms, &copy);
    if (err != 0)
        return err;

    long id = pc_ring_command(source, PC_COMMAND_COPY, source->timeout_ms);
    if (id < 0) {
        forget(copy);
        return (int)id;
    }
    copy->id = (uint32_t)id;
    if (for_child)
        pc_ring_request(PC_RING_GIVE_TO_CHILD, copy->id, 0, 0);
    *made = copy;
    return 0;
}

/* A child's first request also makes the module install its gates. */
static int adopt(struct pc_instance *copy)
{
    pc_ring_reset_after_fork();
    return (int)pc_ring_command(copy, PC_COMMAND_NONE, copy->timeout_ms);
}

/* The module has moved a child's copy out of the parent, unless the fork failed. */
static void disown(struct pc_instance *instance, enum pc_fork_side side)
{
    if (side == PC_IN_PARENT)
        destroy(instance);
    else
        forget(instance);
}

static void close_vault(struct pc_instance *instance)
{
    struct pc_saved_error saved;

    pc_error_save(&saved);
    pc_ring_command(instance, PC_COMMAND_EXIT, CLOSE_TIMEOUT_MS);
    destroy(instance);
    pc_error_restore(&saved);
}

const struct pc_backend pc_ring_backend = {
    .name = "ring",
    .flavour = PC_FLAVOUR_I386,
    .window_size = PC_WINDOW_SIZE_I386,
    .probe = pc_ring_probe,
    .open = open_vault,
    .activate = activate,
    .attach_files = pc_ring_attach_files,
    .exchange = pc_ring_exchange,
    .call_integers = pc_ring_call_integers,
    .copy = copy_vault,
    .adopt = adopt,
    .disown = disown,
    .close = close_vault,
};
