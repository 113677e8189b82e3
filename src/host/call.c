/* A call's way from the stub to a lane and back. */
#include "host/call.h"

#include "abi/image_reader.h"
#include "host/failure.h"
#include "host/request.h"
#include "host/standby.h"

#include <privcall/privcall.h>

#include <errno.h>
#include <inttypes.h>
#include <string.h>

_Thread_local uint32_t pc_last_lane;

static struct pc_lane *take_lane(struct privcall_vault *vault)
{
    struct pc_lane *lane = pc_call_try_last_lane(vault);

    do {
        if (lane == NULL)
            lane = pc_lanes_acquire(&vault->lanes, &vault->usable_lanes);
        if (vault->backend->choose_lane != NULL)
            lane = vault->backend->choose_lane(vault->instances.active, lane);
    } while (lane == NULL);
    pc_last_lane = (uint32_t)(lane - vault->lanes.lane);
    return lane;
}

/* A request that a dead vault never saw goes to its replacement, once. */
static int run(struct privcall_vault *vault, struct pc_request *request)
{
    for (bool is_retry = false;; is_retry = true) {
        int err = vault->routine_count == 0 ? pc_standby_get_first_copy(vault) : 0;
        if (err != 0)
            return err;
        struct pc_lane *lane = take_lane(vault);
        uint32_t restarts = vault->restarts;
        bool has_standby = vault->instances.standby != NULL || vault->pool != NULL;
        err = pc_request_run(request, vault, lane);
        bool may_lack_standby = err == 0 && pc_standby_may_be_lost(vault);
        pc_lane_release(&vault->lanes, lane);
        if (!vault->was_called)
            vault->was_called = true;
        if (may_lack_standby)
            pc_standby_repair(vault);
        if (err != PC_DEAD_ALREADY)
            return err;
        if (is_retry || !has_standby)
            return -EOWNERDEAD;
        err = pc_standby_restart(vault, restarts);
        if (err != 0)
            return err;
    }
}

int pc_call_lock(struct privcall_vault *vault)
{
    return run(vault, &(struct pc_request){.code = PC_REQUEST_LOCK});
}

static void fail_in_routine(const struct privcall_vault *vault, int64_t *result, uint32_t index,
                            int err)
{
    *result = 0;
    pc_fail(-err, "%s_%s: %s", vault->image->name, pc_image_routines(vault->image)[index].name,
            privcall_error());
}

int pc_call(struct privcall_vault *vault, int64_t *result, uint32_t index, const uint64_t *words,
            size_t word_count)
{
    struct pc_request request = {.code = index};

    atomic_fetch_add(&vault->callers, 1);
    int err =
        pc_request_parse(&request, &pc_image_routines(vault->image)[index], words, word_count);
    if (err == 0)
        err = run(vault, &request);
    pc_request_finish(&request, err);
    if (err != 0)
        fail_in_routine(vault, result, index, err);
    else
        *result = request.result;
    pc_lanes_count_down(&vault->lanes, &vault->callers);
    return err;
}

int pc_call_finish(struct privcall_vault *vault, int64_t *result, uint32_t index,
                   struct pc_lane *lane, int err)
{
    struct pc_frame *frame = lane->frame;

    if (err == 0 && frame->status == PC_DONE) {
        pc_call_take_result(vault, result, lane);
        return 0;
    }
    if (err == 0)
        err = pc_fail_with_status(frame->status, frame->result);
    pc_failure_take(lane, err);
    explicit_bzero(frame->arguments, sizeof frame->arguments);
    fail_in_routine(vault, result, index, err);
    pc_lane_release(&vault->lanes, lane);
    return err;
}

__attribute__((noinline)) static int check_and_call(struct privcall_vault *vault, int64_t *result,
                                                    uint32_t number, const uint64_t *words,
                                                    size_t word_count,
                                                    const struct privcall_image *image)
{
    int err;

    if (vault == NULL)
        err = pc_fail(EINVAL, "the vault is NULL");
    else if (image != NULL && image != vault->image)
        err = pc_fail(ENOSYS, "a stub of vault %.63s was called on vault %s", image->name,
                      vault->image->name);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an open vault has an image */
    else if (number - vault->first_number >= vault->image->routine_count)
        err = pc_fail(ENOSYS, "vault %s has no routine with the number %u", vault->image->name,
                      number);
    else
        return pc_call(vault, result, number - vault->first_number, words, word_count);
    if (result != NULL)
        *result = 0;
    return err;
}

int pc_invoke(struct privcall_vault *vault, int64_t *result, uint32_t number, const uint64_t *words,
              size_t word_count, const struct privcall_image *image)
{
    uint32_t index = number - vault->first_number;

    if (PC_LIKELY((image == vault->image || image == NULL) && index < vault->routine_count &&
                  (size_t)vault->integer_counts[index] == word_count))
        return vault->call_integers(vault, result, index, words, word_count);
    return check_and_call(vault, result, number, words, word_count, image);
}

/* A routine that fails gives no output. The lengths now say what the call has written. */
static void take_back_outputs(const struct pc_image_routine *routine, const uint64_t *words,
                              size_t word_count)
{
    struct pc_request request = {0};

    (void)pc_request_parse(&request, routine, words, word_count);
    for (unsigned i = 0; i < routine->argument_count; i++)
        if (request.output.parts[i].len != 0)
            explicit_bzero(request.output.parts[i].data, request.output.parts[i].len);
    pc_request_finish(&request, -EIO);
}

/* Libraries fail with codes beyond the errnos, and a caller that takes no result would miss one. */
__attribute__((noinline)) static int call_without_result(struct privcall_vault *vault,
                                                         uint32_t number, const uint64_t *words,
                                                         size_t word_count,
                                                         const struct privcall_image *image)
{
    int64_t value;

    int err = vault->invoke(vault, &value, number, words, word_count, image);
    if (PC_LIKELY(value >= 0))
        return err;
    uint32_t index = number - vault->first_number;
    take_back_outputs(&pc_image_routines(vault->image)[index], words, word_count);
    err = pc_fail(EIO, "the routine returned %" PRId64 ", and the call takes no result", value);
    fail_in_routine(vault, &value, index, err);
    return err;
}

/* It takes the arguments where privcall_invoke has them, so the common way moves no register. */
__attribute__((noinline)) static int invoke_with_null(struct privcall_vault *vault, int64_t *result,
                                                      uint32_t number, const uint64_t *words,
                                                      size_t word_count,
                                                      const struct privcall_image *image)
{
    if (vault != NULL)
        return call_without_result(vault, number, words, word_count, image);
    return check_and_call(vault, result, number, words, word_count, image);
}

int privcall_invoke(struct privcall_vault *vault, int64_t *result, uint32_t number,
                    const uint64_t *words, size_t word_count, const struct privcall_image *image)
{
    if (PC_LIKELY(vault != NULL && result != NULL))
        return vault->invoke(vault, result, number, words, word_count, image);
    return invoke_with_null(vault, result, number, words, word_count, image);
}
