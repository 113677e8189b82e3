/*
 * What -finstrument-functions calls at the start and the end of each function: one records the
 * frame in a region, and the other ends the program if the frame has changed. It is an ordinary
 * user of <privcall/region.h>, so it works on every back end.
 */
#include "base/macros.h"
#include "base/page.h"
#include "regions/shadow_stack/records.h"
#include "regions/signals.h"

#include <privcall/region.h>

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

/* Fills a page, which is read-only once the program runs. */
static struct {
    _Alignas(PC_PAGE_SIZE) struct privcall_region *region;
    struct pc_shadow *shadow;
    bool is_on_mprotect; /* where a handler that jumped out of a hook would leave the region open */
} setup;

/* Gives NULL, or why the program must end. */
typedef const char *hook(struct pc_frame_record *record, const struct pc_stack_frame *frame,
                         const void *function);

/* The program asked never to run unprotected, and a hook has no way to return an error. */
static _Noreturn void stop(const char *reason)
{
    static const char prefix[] = "privcall shadow stack: ";
    const struct iovec line[] = {
        {(void *)prefix, sizeof prefix - 1}, {(void *)reason, strlen(reason)}, {"\n", 1}};

    (void)!writev(STDERR_FILENO, line, PC_COUNT(line));
    abort();
}

static bool has_chosen_backend(void)
{
    const char *list = secure_getenv("PRIVCALL_REGION_BACKEND");

    return list != NULL && list[0] != '\0';
}

__attribute__((constructor)) static void start(void)
{
    const struct privcall_options options = {.size = sizeof options, .flags = PRIVCALL_ACCEPT_SWAP};
    struct privcall_region *region;

    /* Secret, since both hooks write anyway, and fork then has nothing to copy. */
    if (privcall_region_create(&region, PC_SHADOW_SIZE, PRIVCALL_REGION_SECRET, &options) != 0 ||
        (setup.shadow = privcall_region_alloc(region, PC_SHADOW_SIZE)) == NULL)
        stop(privcall_error());
    setup.is_on_mprotect = strcmp(privcall_region_backend(region), "mprotect") == 0;
    if (setup.is_on_mprotect && !has_chosen_backend())
        stop("this machine has no protection keys. Set PRIVCALL_REGION_BACKEND to smap, or to "
             "mprotect, which can make a program thousands of times slower");
    setup.region = region;
    if (mprotect(&setup, sizeof setup, PROT_READ) != 0)
        stop("cannot make its settings read-only");
}

static bool matches(const struct pc_frame_record *record, const struct pc_stack_frame *frame)
{
    return record->entries != 0 && record->frame.return_address == frame->return_address &&
           record->frame.caller == frame->caller;
}

/*
 * A record that is in use was left by longjmp, or else this function is inlined into its owner. If
 * an inlined function takes over a damaged frame, its exit frees the record, and the owner's fails.
 */
static const char *record_frame(struct pc_frame_record *record, const struct pc_stack_frame *frame,
                                const void *function)
{
    if (!matches(record, frame))
        *record = (struct pc_frame_record){*frame, function, 1};
    else if (record->function == function)
        record->entries++;
    return NULL;
}

static const char *verify(struct pc_frame_record *record, const struct pc_stack_frame *frame,
                          const void *function)
{
    if (!matches(record, frame))
        return "a return address or a saved frame pointer was overwritten";
    if (record->function == function)
        record->entries--;
    return NULL;
}

static inline __attribute__((always_inline)) void
run_hook(hook *action, const struct pc_stack_frame *frame, const void *function)
{
    sigset_t signals;

    if (setup.region == NULL)
        return; /* the loader is not done yet */
    const bool holds_signals = setup.is_on_mprotect;
    if (holds_signals)
        pc_hold_signals(&signals);
    if (privcall_region_enter(setup.region) != 0)
        stop(privcall_error());
    struct pc_frame_record *record = pc_shadow_record(setup.shadow, frame);
    const char *failure = record != NULL
                              ? action(record, frame, function)
                              : "a frame pointer is invalid, or the stacks have passed 511 MiB";
    if (privcall_region_leave(setup.region) != 0)
        stop(privcall_error());
    if (failure != NULL)
        stop(failure);
    if (holds_signals)
        pc_release_signals(&signals);
}

/* `call_site` is of no use: the compiler may pass a copy from before the damage. */
void __cyg_profile_func_enter(void *function, void *call_site)
{
    const struct pc_stack_frame *own = __builtin_frame_address(0);

    (void)call_site;
    run_hook(record_frame, own->caller, function);
}

void __cyg_profile_func_exit(void *function, void *call_site)
{
    const struct pc_stack_frame *own = __builtin_frame_address(0);

    (void)call_site;
    run_hook(verify, own->caller, function);
}

/* For stubs.S, which takes the names above for itself. */
void privcall_shadow_stack_enter(void *function, void *call_site)
    __attribute__((alias("__cyg_profile_func_enter")));
void privcall_shadow_stack_exit(void *function, void *call_site)
    __attribute__((alias("__cyg_profile_func_exit")));
