/* Collects times, and computes their quantiles. */
#include "samples.h"

#include "base/deadline.h"

#include <err.h>
#include <stdlib.h>

#define CLOCK_SAMPLES 200
#define CLOCK_BATCH   64

void pc_samples_add(struct pc_samples *samples, double ns)
{
    if (samples->count == samples->room) {
        samples->room = samples->room * 2 + 1024;
        samples->ns = reallocarray(samples->ns, samples->room, sizeof *samples->ns);
        if (samples->ns == NULL)
            errx(EXIT_FAILURE, "out of memory; ask for fewer rounds");
    }
    samples->ns[samples->count++] = ns > 0 ? ns : 0;
}

static int ascending(const void *left, const void *right)
{
    double first = *(const double *)left;
    double second = *(const double *)right;

    return (first > second) - (first < second);
}

static double percentile(const struct pc_samples *sorted, size_t percent)
{
    return sorted->ns[(sorted->count * percent + 99) / 100 - 1];
}

struct pc_summary pc_samples_summarise(struct pc_samples *samples)
{
    struct pc_summary summary = {.count = samples->count};

    if (samples->count > 0) {
        qsort(samples->ns, samples->count, sizeof *samples->ns, ascending);
        summary.lower_quartile = percentile(samples, 25);
        summary.median = percentile(samples, 50);
        summary.upper_quartile = percentile(samples, 75);
        summary.p99 = percentile(samples, 99);
    }
    free(samples->ns);
    *samples = (struct pc_samples){0};
    return summary;
}

double pc_clock_cost_ns(void)
{
    static struct pc_summary cost;
    struct pc_samples samples = {0};

    if (cost.count > 0)
        return cost.median;
    for (int i = 0; i < CLOCK_SAMPLES; i++) {
        uint64_t start = pc_now_ns();
        uint64_t end = start;

        for (int reading = 0; reading < CLOCK_BATCH; reading++)
            end = pc_now_ns();
        pc_samples_add(&samples, (double)(end - start) / CLOCK_BATCH);
    }
    cost = pc_samples_summarise(&samples);
    return cost.median;
}
