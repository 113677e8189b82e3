/* What a vault costs apart from its calls: to open, and to keep while it is idle. */
#include "base/deadline.h"
#include "common/files.h"
#include "common/strings.h"
#include "machine.h"
#include "plain.h"
#include "results.h"
#ifdef PC_HAVE_LIBCRYPTO
#include "crypto.h"
#endif

#include <err.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPENS_PER_ROUND 4
/* What one start leaves the kernel to tidy up should not be charged to the next. */
#define PAUSE_NS      (2ULL * PC_NS_PER_MS)
#define WARM_UP_CALLS 10000
#define SETTLE_NS     (200ULL * PC_NS_PER_MS)
#define WATCH_NS      PC_NS_PER_S

struct open_times {
    const struct privcall_image *image; /* NULL once it has failed to open */
    const char *open_name;
    const char *cycle_name;
    struct pc_samples open;
    struct pc_samples cycle;
};

static void time_spawn(const char *path, struct pc_samples *samples)
{
    char *const arguments[] = {(char *)path, NULL};
    pid_t child;
    int status;

    pc_sleep_ns(PAUSE_NS);
    uint64_t start = pc_now_ns();
    int error = posix_spawn(&child, path, NULL, NULL, arguments, environ);
    if (error != 0)
        errx(EXIT_FAILURE, "cannot start %s: %s; install privcall again", path, strerror(error));
    if (waitpid(child, &status, 0) != child || status != 0)
        errx(EXIT_FAILURE, "%s failed", path);
    pc_samples_add(samples, (double)(pc_now_ns() - start));
}

static void time_open(struct open_times *times)
{
    struct privcall_vault *vault;

    if (times->image == NULL)
        return;
    pc_sleep_ns(PAUSE_NS);
    uint64_t start = pc_now_ns();
    if (privcall_open(&vault, times->image, NULL) != 0) {
        warnx("%s is not measured: %s", times->open_name, privcall_error());
        times->image = NULL;
        return;
    }
    uint64_t opened = pc_now_ns();
    privcall_close(vault);
    pc_samples_add(&times->cycle, (double)(pc_now_ns() - start));
    pc_samples_add(&times->open, (double)(opened - start));
}

static void add_row(struct pc_results *results, const char *name, struct pc_samples *samples)
{
    struct pc_row row = {PC_OPEN, PC_SPARSE, name, 0, 1, pc_samples_summarise(samples)};

    if (row.ns.count > 0)
        results->rows[results->row_count++] = row;
}

void pc_measure_open(const struct pc_plan *plan, struct pc_results *results)
{
    struct open_times plain = {&plain_image, "open", "open-close", {0}, {0}};
    struct open_times crypto = {NULL, "open-libcrypto", "open-close-libcrypto", {0}, {0}};
    struct pc_samples spawns = {0};
    const char *path = pc_installed_path("lib/privcall/privcall-bench-empty");

#ifdef PC_HAVE_LIBCRYPTO
    crypto.image = &crypto_image;
#else
    warnx("open-libcrypto is not measured: build privcall again with a static libcrypto");
#endif
    for (unsigned i = 0; i < plan->rounds * OPENS_PER_ROUND; i++) {
        time_spawn(path, &spawns);
        time_open(&plain);
        time_open(&crypto);
    }
    add_row(results, "empty-program", &spawns);
    add_row(results, plain.open_name, &plain.open);
    add_row(results, plain.cycle_name, &plain.cycle);
    add_row(results, crypto.open_name, &crypto.open);
    add_row(results, crypto.cycle_name, &crypto.cycle);
}

static int64_t cpu_time_ns(pid_t process)
{
    clockid_t clock;
    struct timespec used;

    if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &used) != 0)
        errx(EXIT_FAILURE, "cannot read the helper's CPU time");
    return used.tv_sec * PC_NS_PER_S + used.tv_nsec;
}

static void watch_helper(pid_t helper, struct pc_idle *idle)
{
    const char *status = pc_format("/proc/%d/status", helper);

    if (strcmp(pc_read_field(status, "Name"), "privcall-vault") != 0) {
        warnx("the idle helper is not measured: %s does not show it", status);
        return;
    }
    pc_sleep_ns(SETTLE_NS);
    int64_t before = cpu_time_ns(helper);
    pc_sleep_ns(WATCH_NS);
    idle->cpu_ns = cpu_time_ns(helper) - before;
    idle->watched_ns = WATCH_NS;
    idle->anonymous_kib = strtoll(pc_read_field(status, "RssAnon"), NULL, 10);
    idle->shared_kib = strtoll(pc_read_field(status, "RssShmem"), NULL, 10);
    idle->memory_met = idle->anonymous_kib < PC_IDLE_LIMIT_KIB;
    idle->cpu_met = idle->cpu_ns == 0;
    idle->measured = true;
}

void pc_measure_idle(struct pc_results *results)
{
    int64_t helper;

    /* Only this back end has a helper. */
    if (strcmp(results->backend, "process") != 0)
        return;

    /* A helper that has been through a dense stream has started its threads and has spun. */
    struct privcall_vault *vault = pc_open_measured_vault();
    for (int i = 0; i < WARM_UP_CALLS; i++)
        pc_privcall.run(NULL, 0);
    if (plain_pid(vault, &helper) != 0)
        errx(EXIT_FAILURE, "%s", privcall_error());
    watch_helper((pid_t)helper, &results->idle);
    privcall_close(vault);
}
