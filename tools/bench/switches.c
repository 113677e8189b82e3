/* The switches that stay within one thread: a region's, and the gate of the pkey back end. */
#include "machine.h"
#include "results.h"
#include "subject.h"

#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

void pc_measure_regions(const struct pc_plan *plan, struct pc_results *results)
{
    bool has_keys = pc_create_regions();
    const struct pc_subject *const subjects[] = {
        &pc_function,
        &pc_getpid,
        &pc_mprotect,
        &pc_mprotect_region,
        has_keys ? &pc_pkey_region : NULL,
        NULL,
    };

    if (!has_keys)
        warnx("%s is not measured: %s", pc_pkey_region.name, privcall_error());
    pc_set_cores(0, PC_FIRST_CORE);
    pc_measure_subjects(plan, PC_REGIONS, subjects, results);
    pc_set_cores(0, PC_BOTH_CORES);
    pc_destroy_regions();
}

/* No baseline here makes a system call, which the guard would slow. */
static void measure_gate_in_child(const struct pc_plan *plan, struct pc_results *results,
                                  const void *unused)
{
    static const struct pc_subject *const subjects[] = {
        &pc_function, &pc_pkey_region, &pc_privcall, &pc_password_privcall, NULL,
    };

    (void)unused;
    pc_set_cores(0, PC_FIRST_CORE);
    if (pc_create_regions() && pc_open_pkey_vault() != NULL)
        pc_measure_subjects(plan, PC_GATE, subjects, results);
    else
        warnx("the gate is not measured: %s", privcall_error());
}

/* The names of one back end's rows. */
struct backend {
    const char *name, *system_call, *region_switch, *shadow_stack;
};

#define BACKEND(name)                                                                              \
    {                                                                                              \
        name, "getpid-" name, "switch-" name, "shadow-stack-" name                                 \
    }

/* The first region is destroyed before the shadow stack makes its own: smap is fast for only one.
 */
static void measure_backend_in_child(const struct pc_plan *plan, struct pc_results *results,
                                     const void *argument)
{
    const struct backend *backend = argument;
    const struct pc_subject call = {.name = backend->system_call, .run = pc_getpid.run};
    const struct pc_subject region = {.name = backend->region_switch, .run = pc_run_chosen_region};
    struct pc_subject shadowed = {.name = backend->shadow_stack};

    pc_set_cores(0, PC_FIRST_CORE);
    if (!pc_create_chosen_region(backend->name)) {
        warnx("the switches of %s are not measured: %s", backend->name, privcall_error());
        return;
    }
    pc_measure_subjects(plan, PC_SWITCHES, (const struct pc_subject *[]){&call, &region, NULL},
                        results);
    pc_destroy_regions();

    setenv("PRIVCALL_REGION_BACKEND", backend->name, 1);
    void *library = dlopen("$ORIGIN/privcall-bench-shadowed.so", RTLD_NOW);
    if (library == NULL || (shadowed.run = dlsym(library, "pc_run_shadowed")) == NULL)
        errx(EXIT_FAILURE, "%s", dlerror());
    pc_measure_subjects(plan, PC_SWITCHES, (const struct pc_subject *[]){&shadowed, NULL}, results);
}

typedef void measurement(const struct pc_plan *, struct pc_results *, const void *argument);

/* The guard of pkey and the virtual machine of smap stay for the life of their process. */
static void measure_in_child(measurement *measure, const void *argument, const char *what,
                             const struct pc_plan *plan, struct pc_results *results)
{
    struct pc_results *found = pc_map(sizeof *found, MAP_SHARED);
    int status;

    pid_t child = fork();
    if (child == 0) {
        measure(plan, found, argument);
        _exit(EXIT_SUCCESS);
    }
    if (child < 0 || waitpid(child, &status, 0) != child)
        err(EXIT_FAILURE, "cannot start a process for %s", what);
    if (status != 0)
        errx(EXIT_FAILURE, "the process that measures %s failed (wait status %#x)", what, status);
    for (size_t i = 0; i < found->row_count; i++)
        results->rows[results->row_count++] = found->rows[i];
    munmap(found, sizeof *found);
}

void pc_measure_switches(const struct pc_plan *plan, struct pc_results *results)
{
    static const struct backend backends[] = {BACKEND("mprotect"), BACKEND("pkey"),
                                              BACKEND("smap")};
    unsigned absent = 0; /* so that each is warned of once */

    for (enum pc_pace pace = 0; pace < PC_PACE_COUNT; pace++) {
        struct pc_plan one_pace = *plan;

        one_pace.paces &= 1U << pace;
        for (size_t i = 0; one_pace.paces != 0 && i < sizeof backends / sizeof *backends; i++) {
            const size_t rows_before = results->row_count;

            if (!(absent & 1U << i))
                measure_in_child(measure_backend_in_child, &backends[i], backends[i].name,
                                 &one_pace, results);
            absent |= (results->row_count == rows_before) << i;
        }
    }
}

void pc_measure_gate(const struct pc_plan *plan, struct pc_results *results)
{
    measure_in_child(measure_gate_in_child, NULL, "the gate", plan, results);
}

void pc_measure_forks(const struct pc_plan *plan, struct pc_results *results)
{
    measure_in_child(pc_measure_forks_in_child, NULL, "fork", plan, results);
}
