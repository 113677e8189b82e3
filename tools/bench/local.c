/* Baselines that stay in the calling process. */
#include "base/page.h"
#include "machine.h"
#include "subject.h"

#include <err.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#define BLOCK_SIZE 64

static struct pc_password *password;
static int empty_pipe[2];

static void protect(int access)
{
    if (mprotect(password, PC_PAGE_SIZE, access) != 0)
        err(EXIT_FAILURE, "mprotect");
}

void pc_prepare_local(void)
{
    /* Neighbours that never match the page's protection spare mprotect a split and a merge. */
    char *pages = pc_map(3 * PC_PAGE_SIZE, MAP_PRIVATE);

    password = (struct pc_password *)(pages + PC_PAGE_SIZE);
    *password = (struct pc_password){sizeof PC_PASSWORD - 1, PC_PASSWORD};
    protect(PROT_NONE);
    if (pipe(empty_pipe) != 0)
        err(EXIT_FAILURE, "cannot make a pipe");
}

/* Every subject is reached through a pointer, so this is one real call. */
static int64_t run_function(const char *payload, size_t size)
{
    return pc_expected_answer(payload, size);
}

static int64_t run_getpid(const char *payload, size_t size)
{
    return getpid() > 0 ? pc_expected_answer(payload, size) : -1;
}

static int64_t run_ioctl(const char *payload, size_t size)
{
    int waiting;

    return ioctl(empty_pipe[0], FIONREAD, &waiting) == 0 ? pc_expected_answer(payload, size) : -1;
}

static int64_t run_malloc(const char *payload, size_t size)
{
    void *volatile block = malloc(BLOCK_SIZE); /* or the compiler drops the pair */

    free(block);
    return pc_expected_answer(payload, size);
}

/* The page is read while it is open: closing an untouched one can skip the TLB flush. */
static int64_t run_mprotect(const char *guess, size_t len)
{
    protect(PROT_READ);
    int64_t match = pc_password_matches(password, guess, len);
    protect(PROT_NONE);
    return match;
}

const struct pc_subject pc_function = {.name = "function", .run = run_function};
const struct pc_subject pc_getpid = {.name = "getpid", .run = run_getpid};
const struct pc_subject pc_ioctl = {.name = "ioctl", .run = run_ioctl};
const struct pc_subject pc_malloc = {.name = "malloc", .run = run_malloc};
const struct pc_subject pc_mprotect = {.name = "mprotect", .run = run_mprotect};
const struct pc_subject pc_password_mprotect = {
    .name = "password-mprotect", .run = run_mprotect, .checks_password = true};
