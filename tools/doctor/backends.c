/* Tries each back end of vaults and of regions, each in a process of its own. */
#include "backends/open.h"
#include "common/memory.h"
#include "doctor/results.h"
#include "test_vault.h"

#include <privcall/region.h>

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIMEOUT_MS 10000

static const char wrong_answer[] = "a test gave a wrong answer; report this as a bug in privcall";

/* Returns the problem, or NULL. */
typedef const char *trial(struct pc_doctor_result *result);

/* The first attempt accepts no gap, so that privcall_open()'s error describes it. */
static int open_noting_gap(struct privcall_vault **vault, struct pc_doctor_result *result)
{
    struct privcall_options options = {
        .size = sizeof options, .backends = result->name, .timeout_ms = TIMEOUT_MS};

    int err = pc_settings_read_flags(NULL, &options.flags);
    if (err != 0)
        return err;
    unsetenv("PRIVCALL_ACCEPT");
    options.flags &= ~PRIVCALL_ACCEPT_CODE_GAPS;
    err = privcall_open(vault, &test_vault_image, &options);
    if (err != -ENOTSUP)
        return err;
    snprintf(result->gap, sizeof result->gap, "%s", privcall_error());
    options.flags |= PRIVCALL_ACCEPT_CODE_GAPS;
    return privcall_open(vault, &test_vault_image, &options);
}

static const char *try_vault(struct pc_doctor_result *result)
{
    const struct pc_backend *backend;
    struct privcall_vault *vault;
    int64_t answer;

    /* privcall_open() would report a missing flavour first. What the machine lacks matters more. */
    if (pc_backend_find(result->name, &backend) != 0 || backend->probe() != 0 ||
        open_noting_gap(&vault, result) != 0)
        return privcall_error();

    int err = test_vault_add_one(vault, &answer, 41);
    privcall_close(vault);
    if (err != 0)
        return privcall_error();
    return answer == 42 ? NULL : wrong_answer;
}

static const char *try_region(struct pc_doctor_result *result)
{
    const struct privcall_options options = {.size = sizeof options, .backends = result->name};
    struct privcall_region *region;

    if (privcall_region_create(&region, 1, PRIVCALL_REGION_SECRET, &options) != 0)
        return privcall_error();

    volatile char *byte = privcall_region_alloc(region, 1);
    if (byte == NULL || privcall_region_enter(region) != 0)
        return privcall_error();
    *byte = 42;
    bool is_right = *byte == 42;
    if (privcall_region_leave(region) != 0)
        return privcall_error();
    privcall_region_destroy(region);
    return is_right ? NULL : wrong_answer;
}

/* A back end may change its process for good, and so spoil the next one's trial. */
static void try_in_child(trial *attempt, struct pc_doctor_result *result)
{
    struct pc_doctor_result *shared = pc_map(sizeof *shared, MAP_SHARED);
    int status;

    *shared = *result;

    pid_t child = fork();
    if (child == 0) {
        const char *problem = attempt(shared);
        shared->works = problem == NULL;
        snprintf(shared->problem, sizeof shared->problem, "%s", problem != NULL ? problem : "");
        _exit(0);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        err(EXIT_FAILURE, "cannot run a process to try %s in", result->name);
    *result = *shared;
    munmap(shared, sizeof *shared);
    if (!result->works)
        result->gap[0] = '\0';
    if (WIFSIGNALED(status))
        snprintf(result->problem, sizeof result->problem, "the process that tried it ended: %s%s",
                 strsignal(WTERMSIG(status)),
                 WTERMSIG(status) == SIGSYS ? "; a system-call filter forbids what it needs" : "");
}

void pc_try_backends(struct pc_doctor_results *results)
{
    static const char *const region_names[PC_REGION_BACKEND_COUNT] = {"mprotect", "pkey", "smap"};

    for (size_t i = 0; pc_backend_names[i] != NULL; i++) {
        results->backends[results->backend_count++].name = pc_backend_names[i];
        try_in_child(try_vault, &results->backends[i]);
    }
    for (size_t i = 0; i < PC_REGION_BACKEND_COUNT; i++) {
        results->region_backends[i].name = region_names[i];
        try_in_child(try_region, &results->region_backends[i]);
    }
}
