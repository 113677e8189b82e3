/* What a fork costs on pkey, which copies the vault: at first, and after a burst of large calls. */
#include "base/deadline.h"
#include "machine.h"
#include "plain.h"
#include "results.h"

#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define BURST_CALLS 100
#define BURST_SIZE  (2U << 20)

static char payload[BURST_SIZE];
static atomic_bool has_failed; /* as under a limit on locked memory, where there is swap */

static void *call_with_scratch(void *vault)
{
    if (plain_overlap(vault, NULL, payload, sizeof payload, BURST_CALLS) != 0 &&
        !atomic_exchange(&has_failed, true))
        warnx("fork-after-burst is not measured: %s", privcall_error());
    return NULL;
}

static void burst(struct privcall_vault *vault)
{
    pthread_t threads[BURST_CALLS];

    for (size_t i = 0; i < BURST_CALLS; i++)
        if (pthread_create(&threads[i], NULL, call_with_scratch, vault) != 0)
            errx(EXIT_FAILURE, "cannot start %d threads", BURST_CALLS);
    for (size_t i = 0; i < BURST_CALLS; i++)
        pthread_join(threads[i], NULL);
}

/* Up to the end of a child that makes one call. */
static struct pc_row time_forks(const struct pc_plan *plan, struct privcall_vault *vault,
                                const char *name)
{
    struct pc_samples samples = {0};
    int status;

    for (unsigned i = 0; i < plan->rounds; i++) {
        uint64_t start = pc_now_ns();
        pid_t child = fork();
        if (child == 0)
            _exit(plain_empty(vault, NULL) != 0);
        if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
            errx(EXIT_FAILURE, "cannot call the vault from a child");
        pc_samples_add(&samples, (double)(pc_now_ns() - start));
    }
    return (struct pc_row){PC_FORK, PC_DENSE, name, 0, 1, pc_samples_summarise(&samples)};
}

void pc_measure_forks(const struct pc_plan *plan, struct pc_results *results)
{
    struct privcall_vault *vault = pc_open_pkey_vault();

    if (vault == NULL) {
        warnx("fork is not measured: %s", privcall_error());
        return;
    }
    pc_set_cores(0, PC_FIRST_CORE);
    results->rows[results->row_count++] = time_forks(plan, vault, "fork");
    burst(vault);
    if (!has_failed)
        results->rows[results->row_count++] = time_forks(plan, vault, "fork-after-burst");
}
