/* Calls as a user makes them: through generated stubs and the shared library, to a locked vault. */
#include "plain.h"
#include "subject.h"

#include <err.h>
#include <stdlib.h>

static struct privcall_vault *vault;

static void require(int error)
{
    if (error != 0)
        errx(EXIT_FAILURE, "%s", privcall_error());
}

static struct privcall_vault *load_and_lock(void)
{
    require(plain_load(vault, NULL, PC_PASSWORD, sizeof PC_PASSWORD - 1));
    require(privcall_lock(vault));
    return vault;
}

struct privcall_vault *pc_open_measured_vault(void)
{
    require(privcall_open(&vault, &plain_image, NULL));
    return load_and_lock();
}

/* The gaps can be accepted for the user: this vault's password is no secret. */
struct privcall_vault *pc_open_pkey_vault(void)
{
    static const struct privcall_options options = {
        .size = sizeof options, .backends = "pkey", .flags = PRIVCALL_ACCEPT_CODE_GAPS};

    return privcall_open(&vault, &plain_image, &options) == 0 ? load_and_lock() : NULL;
}

static int64_t run_call(const char *payload, size_t size)
{
    int64_t answer;

    require(size == 0 ? plain_empty(vault, &answer) : plain_take(vault, &answer, payload, size));
    return answer;
}

static int64_t run_public(const char *payload, size_t size)
{
    int64_t answer;

    require(plain_take_public(vault, &answer, payload, size));
    return answer;
}

static int64_t run_password(const char *guess, size_t len)
{
    int64_t match;

    require(plain_check(vault, &match, guess, len));
    return match;
}

const struct pc_subject pc_privcall = {.name = "privcall", .run = run_call};
const struct pc_subject pc_privcall_public = {.name = "privcall-public", .run = run_public};
const struct pc_subject pc_password_privcall = {
    .name = "password-privcall", .run = run_password, .checks_password = true};
