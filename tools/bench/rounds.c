/*
 * Times calls beside their baselines. In each round every subject has one short turn, so a change
 * in the machine, such as a hypervisor moving its CPUs apart, falls on all of them alike.
 */
#include "base/deadline.h"
#include "machine.h"
#include "results.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

#define MAX_ENTRIES      24
#define SMALL_PAYLOAD    4096
#define WARM_UP_NS       500000
#define SPARSE_WARM_UPS  3
#define BATCHES_PER_TURN 8
#define BATCHED_BELOW_NS 1000
/* Only a spin against a busy core comes near this: each of its calls can take a time slice. */
#define MAX_TURN_NS (50ULL * PC_NS_PER_MS)

struct entry {
    const struct pc_subject *subject;
    const char *payload;
    size_t size;
    int64_t answer;
    struct pc_samples singles;
    struct pc_samples batches;
};

struct group {
    enum pc_part part;
    enum pc_pace pace;
    struct entry entries[MAX_ENTRIES];
    size_t count;
};

static const struct pc_subject *const paper_subjects[] = {
    &pc_privcall,          &pc_getpid,          &pc_ioctl, &pc_malloc, &pc_password_privcall,
    &pc_password_mprotect, &pc_password_socket, NULL,
};

static _Alignas(4096) char test_payload[PC_MAX_PAYLOAD];

static void add_entry(struct group *group, const struct pc_subject *subject, size_t size)
{
    struct entry entry = {subject, test_payload, size, pc_expected_answer(test_payload, size),
                          {0},     {0}};

    if (subject->checks_password)
        entry = (struct entry){subject, PC_PASSWORD, sizeof PC_PASSWORD - 1, 1, {0}, {0}};
    group->entries[group->count++] = entry;
}

/* A call stands next to the baselines that it is compared with. */
static void add_calls(struct group *group, size_t only_size)
{
    for (size_t i = 0; i < PC_COUNT(pc_sizes); i++) {
        size_t size = pc_sizes[i];

        if (only_size != PC_EVERY_SIZE && only_size != size)
            continue;
        if (size == 0) {
            add_entry(group, &pc_function, 0);
            add_entry(group, &pc_getpid, 0);
            add_entry(group, &pc_mprotect, 0);
            if (group->part != PC_ONE_CORE)
                add_entry(group, &pc_spin, 0);
        }
        add_entry(group, &pc_privcall, size);
        add_entry(group, &pc_futex, size);
        add_entry(group, &pc_socket, size);
        if (size == PC_MAX_PAYLOAD) {
            add_entry(group, &pc_privcall_public, size);
            add_entry(group, &pc_futex_public, size);
        }
    }
}

static double time_runs(const struct entry *entry, unsigned count)
{
    int64_t (*run)(const char *, size_t) = entry->subject->run;
    int64_t wrong = 0;
    uint64_t start = pc_now_ns();

    for (unsigned i = 0; i < count; i++)
        wrong |= run(entry->payload, entry->size) ^ entry->answer;
    uint64_t end = pc_now_ns();

    if (wrong != 0)
        errx(EXIT_FAILURE, "%s gave a wrong answer for %zu bytes", entry->subject->name,
             entry->size);
    return ((double)(end - start) - pc_clock_cost_ns()) / count;
}

/* A fixed count, since a fixed time would give more weight to the turns that went fast. */
static unsigned singles_per_turn(const struct entry *entry, enum pc_pace pace)
{
    if (entry->size == PC_MAX_PAYLOAD)
        return 6;
    return pace == PC_DENSE && entry->size <= SMALL_PAYLOAD ? 64 : 16;
}

static void dense_turn(struct entry *entry)
{
    bool may_be_quick = !entry->subject->always_slow && entry->size <= SMALL_PAYLOAD;
    uint64_t start = pc_now_ns();

    do
        time_runs(entry, 1);
    while (pc_now_ns() - start < WARM_UP_NS);

    start = pc_now_ns();
    for (unsigned i = singles_per_turn(entry, PC_DENSE); i > 0; i--) {
        pc_samples_add(&entry->singles, time_runs(entry, 1));
        if (pc_now_ns() - start > MAX_TURN_NS)
            return;
    }
    for (unsigned i = 0; may_be_quick && i < BATCHES_PER_TURN; i++) {
        pc_samples_add(&entry->batches, time_runs(entry, PC_BATCH));
        if (pc_now_ns() - start > MAX_TURN_NS)
            return;
    }
}

static void sparse_turn(struct entry *entry)
{
    unsigned count = SPARSE_WARM_UPS + singles_per_turn(entry, PC_SPARSE);

    for (unsigned i = 0; i < count; i++) {
        pc_sleep_ns(PC_SPARSE_GAP_US * 1000ULL);
        pc_now_ns(); /* the clock's cost was measured warm */
        double ns = time_runs(entry, 1);
        if (i >= SPARSE_WARM_UPS)
            pc_samples_add(&entry->singles, ns);
    }
}

static enum pc_cores cores_of(enum pc_part part)
{
    return part == PC_ONE_CORE ? PC_FIRST_CORE : PC_BOTH_CORES;
}

static void take_turn(const struct group *group, struct entry *entry)
{
    const struct pc_subject *subject = entry->subject;

    if (subject->begin != NULL)
        subject->begin();
    if (group->pace == PC_DENSE)
        dense_turn(entry);
    else
        sparse_turn(entry);
    if (subject->end != NULL)
        subject->end();
    if (subject->begin != NULL)
        pc_set_cores(0, cores_of(group->part));
}

/* The clock is too coarse for one quick call, but a batch would hide the tail. */
static struct pc_row summarise(const struct group *group, struct entry *entry)
{
    struct pc_summary singles = pc_samples_summarise(&entry->singles);
    struct pc_summary batches = pc_samples_summarise(&entry->batches);
    struct pc_row row = {group->part, group->pace, entry->subject->name, entry->size, 1, singles};

    if (batches.count > 0 && singles.median < BATCHED_BELOW_NS) {
        row.batch = PC_BATCH;
        row.ns = batches;
        row.ns.p99 = singles.p99;
    }
    return row;
}

static void run_rounds(const struct pc_plan *plan, struct group *group, struct pc_results *results)
{
    for (group->pace = 0; group->pace < PC_PACE_COUNT; group->pace++) {
        if (!(plan->paces & 1U << group->pace))
            continue;
        /* Odd rounds run backwards, so that no subject always inherits from the same neighbour. */
        for (unsigned round = 0; round < plan->rounds; round++)
            for (size_t i = 0; i < group->count; i++)
                take_turn(group, &group->entries[round % 2 ? group->count - 1 - i : i]);
        for (size_t i = 0; i < group->count; i++)
            results->rows[results->row_count++] = summarise(group, &group->entries[i]);
    }
}

void pc_measure_subjects(const struct pc_plan *plan, enum pc_part part,
                         const struct pc_subject *const *subjects, struct pc_results *results)
{
    struct group group = {.part = part};

    for (size_t i = 0; subjects[i] != NULL; i++)
        add_entry(&group, subjects[i], 0);
    run_rounds(plan, &group, results);
}

static void keep_core_busy(void)
{
    for (volatile unsigned long count = 0;; count++)
        continue;
}

void pc_measure_calls(const struct pc_plan *plan, enum pc_part part, struct pc_results *results)
{
    /* The partners and the vault start afresh, to inherit this part's cores. */
    pc_set_cores(0, cores_of(part));
    pc_start_handoff_partners();
    pc_start_socket_partner();
    if (part == PC_BUSY) {
        pc_set_cores(pc_start_partner(keep_core_busy), PC_FIRST_CORE);
        pc_set_cores(pc_start_partner(keep_core_busy), PC_SECOND_CORE);
    }
    struct privcall_vault *vault = pc_open_measured_vault();
    memset(test_payload, PC_PAYLOAD_BYTE, sizeof test_payload);

    if (part == PC_PAPER) {
        pc_measure_subjects(plan, part, paper_subjects, results);
    } else {
        struct group group = {.part = part};

        add_calls(&group, plan->size);
        run_rounds(plan, &group, results);
    }
    privcall_close(vault);
    pc_end_partners();
    pc_set_cores(0, PC_BOTH_CORES);
}
