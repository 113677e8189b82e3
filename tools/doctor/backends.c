#include "backends/open.h"
#include "checkup.h"
#include "doctor/findings.h"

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
typedef const char *trial(struct pc_finding *finding, size_t index);

/* Open itself says what it needs consent for, so the first attempt gives none. */
static int open_noting_gap(struct privcall_vault **vault, struct pc_finding *finding)
{
    struct privcall_options options = {
        .size = sizeof options, .backends = finding->name, .timeout_ms = TIMEOUT_MS};

    int err = pc_settings_read_flags(NULL, &options.flags);
    if (err != 0)
        return err;
    unsetenv("PRIVCALL_ACCEPT");
    options.flags &= ~PRIVCALL_ACCEPT_CODE_GAPS;
    err = privcall_open(vault, &checkup_image, &options);
    if (err != -ENOTSUP)
        return err;
    snprintf(finding->gap, sizeof finding->gap, "%s", privcall_error());
    options.flags |= PRIVCALL_ACCEPT_CODE_GAPS;
    return privcall_open(vault, &checkup_image, &options);
}

static const char *try_vault(struct pc_finding *finding, size_t index)
{
    const struct pc_backend *backend;
    struct privcall_vault *vault;
    int64_t answer;

    /* Open probes too, but only after it finds its flavour; what the machine lacks comes first. */
    if (pc_backend_find(pc_backend_names[index], &backend) != 0 || backend->probe() != 0 ||
        open_noting_gap(&vault, finding) != 0)
        return privcall_error();

    int err = checkup_successor(vault, &answer, 41);
    privcall_close(vault);
    if (err != 0)
        return privcall_error();
    return answer == 42 ? NULL : wrong_answer;
}

static const char *try_region(struct pc_finding *finding, size_t index)
{
    const struct privcall_options options = {.size = sizeof options, .backends = finding->name};
    struct privcall_region *region;

    (void)index;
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
static void try_in_child(trial *attempt, struct pc_finding *finding, size_t index)
{
    struct pc_finding *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int status;

    if (shared == MAP_FAILED)
        err(EXIT_FAILURE, "cannot allocate memory");
    *shared = *finding;

    pid_t child = fork();
    if (child == 0) {
        const char *problem = attempt(shared, index);
        shared->works = problem == NULL;
        snprintf(shared->problem, sizeof shared->problem, "%s", problem != NULL ? problem : "");
        _exit(0);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        err(EXIT_FAILURE, "cannot run a process to try %s in", finding->name);
    *finding = *shared;
    munmap(shared, sizeof *shared);
    if (!finding->works)
        finding->gap[0] = '\0';
    if (WIFSIGNALED(status))
        snprintf(finding->problem, sizeof finding->problem, "the process that tried it ended: %s",
                 strsignal(WTERMSIG(status)));
}

void pc_try_backends(struct pc_findings *findings)
{
    static const char *const region_names[PC_REGION_BACKEND_COUNT] = {"mprotect", "pkey", "smap"};

    for (size_t i = 0; pc_backend_names[i] != NULL; i++) {
        findings->backends[findings->backend_count++].name = pc_backend_names[i];
        try_in_child(try_vault, &findings->backends[i], i);
    }
    for (size_t i = 0; i < PC_REGION_BACKEND_COUNT; i++) {
        findings->region_backends[i].name = region_names[i];
        try_in_child(try_region, &findings->region_backends[i], i);
    }
}
