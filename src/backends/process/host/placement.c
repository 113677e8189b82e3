/*
 * Waking a thread on another core costs ten times as much as on the caller's own, so a call goes
 * to a thread that is pinned there. A second call from the same core goes to an unpinned thread,
 * which can run beside the first. A dense stream of calls gets a thread that spins elsewhere.
 */
#include "backends/process/host/placement.h"

#include "backends/process/host/call_stats.h"
#include "backends/process/host/handoff.h"

#include <sched.h>
#include <sys/single_threaded.h>

/* Past this many threads, an idle one is moved rather than a new one started. */
#define THREADS_WORTH_KEEPING 8
#define GROW_AGAIN_NS         PC_NS_PER_S

/* A spinner that looks sooner takes the cache line from a caller that is about to write it. */
#define DELAY_CYCLES 105

_Static_assert(sizeof(cpu_set_t) == sizeof(((struct pc_placement *)0)->cpus), "one mask size");

int pc_placement_activate(struct pc_instance *helper, struct pc_lanes *lanes,
                          _Atomic uint32_t *usable)
{
    helper->lanes = lanes;
    helper->usable_lanes = usable;
    for (size_t i = 0; i < PC_MAX_LANES; i++) {
        lanes->lane[i].frame = &helper->channel->slots[i].frame;
        lanes->lane[i].window = pc_channel_window(helper->channel, helper->window_extra, i);
        lanes->lane[i].window_extra = pc_extra_of(helper->window_extra, i);
        lanes->lane[i].backend_data = (void *)&helper->places[i];
        atomic_init(&helper->places[i], i == 0 ? PC_PLACE_UNSET : PC_PLACE_NO_THREAD);
    }
    atomic_store(&helper->lanes_seen, 1);
    atomic_store(usable, PC_MAX_LANES);
    return 0;
}

static inline int place_of(const struct pc_lane *lane)
{
    return atomic_load_explicit((_Atomic int16_t *)lane->backend_data, memory_order_relaxed);
}

static void record_place(struct pc_lane *lane, int place)
{
    atomic_store((_Atomic int16_t *)lane->backend_data, (int16_t)place);
}

/* A thread that is seen asleep has finished reading its placement. */
static inline uint32_t state_of(const struct pc_lane *lane)
{
    return atomic_load_explicit(&pc_lane_slot(lane)->state, memory_order_acquire);
}

static void place_thread(struct pc_instance *helper, struct pc_lane *lane, int place,
                         const cpu_set_t *cpus)
{
    struct pc_placement *placement = &helper->channel->placements[pc_lane_index(helper, lane)];

    __builtin_memcpy(placement->cpus, cpus, sizeof placement->cpus);
    placement->spin_ns = place == PC_PLACE_OTHER_CPU ? PC_SPIN_NS : 0;
    placement->delay_cycles = DELAY_CYCLES;
    atomic_fetch_add(&placement->serial, 1);
    record_place(lane, place);
}

/* Callers wait for the lanes that run, until it is time to try for more. */
static void stop_growing(struct pc_instance *helper)
{
    uint32_t running = 1;

    while (running < PC_MAX_LANES && place_of(&helper->lanes->lane[running]) != PC_PLACE_NO_THREAD)
        running++;
    atomic_store(&helper->grow_again_ns, pc_now_ns() + GROW_AGAIN_NS);
    atomic_store(helper->usable_lanes, running);
}

static void resume_growing_if_due(struct pc_instance *helper, uint64_t now)
{
    if (atomic_load_explicit(helper->usable_lanes, memory_order_relaxed) != PC_MAX_LANES &&
        now >= atomic_load(&helper->grow_again_ns)) {
        atomic_store(helper->usable_lanes, PC_MAX_LANES);
        pc_lanes_wake(helper->lanes);
    }
}

/* False if the helper refuses. A dead one is left for the hand-off to report. */
static bool ensure_thread(struct pc_instance *helper, struct pc_lane *lane)
{
    struct pc_deadline deadline = {.timeout_ms = helper->timeout_ms};
    uint32_t index = pc_lane_index(helper, lane);
    struct pc_control_request start = {PC_COMMAND_START_LANE, .argument = index};

    if (place_of(lane) != PC_PLACE_NO_THREAD)
        return true;
    if (pc_handoff_command(helper, &start, deadline) == 0 && start.outcome != 0) {
        stop_growing(helper);
        return false;
    }
    record_place(lane, PC_PLACE_UNSET);
    uint32_t seen = atomic_load(&helper->lanes_seen);
    while (seen <= index && !atomic_compare_exchange_weak(&helper->lanes_seen, &seen, index + 1))
        continue;
    return true;
}

/* What a search wants: a lane in this place whose thread is in this state. */
struct lane_query {
    int place;
    uint32_t state;
    bool was_taken; /* out: there is a lane in that place, but another thread holds it */
};

static bool matches(const struct pc_lane *lane, const struct lane_query *query)
{
    return place_of(lane) == query->place &&
           (query->place != PC_PLACE_OTHER_CPU || state_of(lane) == query->state);
}

/* Gives `held`, or another lane that is then held as well, or NULL. */
static struct pc_lane *find(struct pc_instance *helper, struct pc_lane *held,
                            struct lane_query *query)
{
    uint32_t count = atomic_load_explicit(&helper->lanes_seen, memory_order_relaxed);

    if (held != NULL && matches(held, query))
        return held;
    if (query->place == PC_PLACE_NO_THREAD) {
        count = atomic_load(helper->usable_lanes);
        count = count < THREADS_WORTH_KEEPING ? count : THREADS_WORTH_KEEPING;
    }
    for (struct pc_lane *lane = helper->lanes->lane; count != 0; lane++, count--) {
        if (!matches(lane, query))
            continue;
        if (!pc_lane_try(helper->lanes, lane))
            query->was_taken = true;
        else if (matches(lane, query))
            return lane;
        else
            pc_lane_release(helper->lanes, lane);
    }
    return NULL;
}

/* A lane with a thread that has no place yet. Results as find(). */
static struct pc_lane *find_unplaced(struct pc_instance *helper, struct pc_lane *held)
{
    struct pc_lane *lane = find(helper, held, &(struct lane_query){.place = PC_PLACE_UNSET});

    if (lane == NULL)
        lane = find(helper, held, &(struct lane_query){.place = PC_PLACE_NO_THREAD});
    if (lane == NULL || ensure_thread(helper, lane))
        return lane;
    if (lane != held)
        pc_lane_release(helper->lanes, lane);
    return NULL;
}

static int count_spinners(const struct pc_instance *helper)
{
    int count = 0;

    for (uint32_t i = 0; i < atomic_load(&helper->lanes_seen); i++) {
        const struct pc_lane *lane = &helper->lanes->lane[i];
        count += place_of(lane) == PC_PLACE_OTHER_CPU && state_of(lane) != PC_SLOT_ASLEEP;
    }
    return count;
}

/* Calls go on through the caller's own core until the spinner is up, so none waits for it. */
static void start_spinner(struct pc_instance *helper, int cpu)
{
    cpu_set_t cpus;

    /* Each spinner needs a core for itself and one for its caller. */
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0 ||
        count_spinners(helper) >= CPU_COUNT(&cpus) / 2)
        return;
    struct pc_lane *lane = find(
        helper, NULL, &(struct lane_query){.place = PC_PLACE_OTHER_CPU, .state = PC_SLOT_ASLEEP});
    if (lane == NULL)
        lane = find_unplaced(helper, NULL);
    if (lane == NULL)
        lane = find(helper, NULL, &(struct lane_query){.place = PC_PLACE_ANYWHERE});
    if (lane == NULL)
        return;
    CPU_CLR(cpu, &cpus);
    place_thread(helper, lane, PC_PLACE_OTHER_CPU, &cpus);
    atomic_store(&pc_lane_slot(lane)->state, PC_SLOT_NOTIFIED);
    pc_futex_wake(&pc_lane_slot(lane)->state);
    pc_lane_release(helper->lanes, lane);
}

static void move_thread(struct pc_instance *helper, struct pc_lane *lane, int place)
{
    cpu_set_t cpus;

    pc_call_stats.awaits_move = place >= 0 && place_of(lane) >= 0;
    CPU_ZERO(&cpus);
    if (place >= 0)
        CPU_SET(place, &cpus);
    else if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        __builtin_memset(&cpus, 0xff, sizeof cpus);
    place_thread(helper, lane, place, &cpus);
}

/* Results as find(), but NULL only if `held` has no thread and can get none. */
static struct pc_lane *find_sleeper(struct pc_instance *helper, struct pc_lane *held, int cpu)
{
    struct lane_query query = {.place = cpu};
    struct pc_lane *lane = find(helper, held, &query);

    if (lane == NULL && query.was_taken) {
        query.place = PC_PLACE_ANYWHERE;
        lane = find(helper, held, &query);
    }
    if (lane != NULL)
        return lane;
    if (helper->prefers_one_thread && __libc_single_threaded)
        lane = find(helper, held, &(struct lane_query){.place = PC_PLACE_UNSET});
    else
        lane = find_unplaced(helper, held);
    if (lane == NULL && ensure_thread(helper, held))
        lane = held;
    if (lane != NULL && state_of(lane) == PC_SLOT_ASLEEP)
        move_thread(helper, lane, query.place);
    return lane;
}

/* A thread that yields to its caller, and does not sleep, needs no wake-up for the next call. */
static void choose_how_to_wait(struct pc_instance *helper, struct pc_lane *lane, int cpu)
{
    struct pc_placement *placement = &helper->channel->placements[pc_lane_index(helper, lane)];
    bool pays = pc_call_stats_note_wait(state_of(lane) == PC_SLOT_YIELDING);

    atomic_store_explicit(&placement->yields, pays && place_of(lane) == cpu, memory_order_relaxed);
}

__attribute__((noinline)) static struct pc_lane *choose_anew(struct pc_instance *helper,
                                                             struct pc_lane *held)
{
    uint64_t now = pc_now_ns();
    int cpu = sched_getcpu();
    struct pc_lane *lane = NULL;

    resume_growing_if_due(helper, now);
    if (cpu < 0 || cpu >= PC_MAX_CPUS)
        cpu = PC_PLACE_ANYWHERE;
    if (pc_call_stats_note_call(now) && cpu >= 0)
        start_spinner(helper, cpu);
    if (pc_call_stats.dense_calls != 0 && pc_call_stats_may_spin(now))
        lane = find(helper, held,
                    &(struct lane_query){.place = PC_PLACE_OTHER_CPU, .state = PC_SLOT_SPINNING});
    if (lane == NULL)
        lane = find_sleeper(helper, held, cpu);
    if (lane != NULL)
        choose_how_to_wait(helper, lane, cpu);
    if (lane != held)
        pc_lane_release(helper->lanes, held);
    return lane;
}

struct pc_lane *pc_placement_choose(struct pc_instance *helper, struct pc_lane *held)
{
    if (state_of(held) != PC_SLOT_SPINNING || pc_call_stats.has_stalled)
        return choose_anew(helper, held);
    pc_call_stats.spun_calls++;
    return held;
}
