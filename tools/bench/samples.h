/* Times, and what is reported of them. */
#pragma once

#include <stddef.h>

struct pc_samples {
    double *ns;
    size_t count;
    size_t room;
};

struct pc_summary {
    size_t count;
    double lower_quartile;
    double median;
    double upper_quartile;
    double p99;
};

/* A time below zero, left by taking off the clock's cost, counts as zero. */
void pc_samples_add(struct pc_samples *samples, double ns);

/* Takes quantiles by nearest rank, and leaves `samples` empty. */
struct pc_summary pc_samples_summarise(struct pc_samples *samples);

/* The median time between two readings of the clock. */
double pc_clock_cost_ns(void);
