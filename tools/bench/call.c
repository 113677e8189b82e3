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

/* An integer, 32 bytes in and 32 bytes out. */
static int64_t run_small(const char *payload, size_t size)
{
    char output[32];
    size_t len = sizeof output;
    int64_t answer;

    require(plain_echo(vault, &answer, (int)size, payload, sizeof output, output, &len));
    return answer;
}

/* 80 bytes in, 16 KiB of public bytes that are changed in place, and 16 more out. */
static int64_t run_record(const char *payload, size_t size)
{
    static char text[16384], tag[16];
    size_t len = sizeof text, tag_len = sizeof tag;
    int64_t answer;

    require(plain_record(vault, &answer, payload, 80, text, len, text, &len, tag, &tag_len));
    return answer + pc_expected_answer(payload, size);
}

static int64_t run_password(const char *guess, size_t len)
{
    int64_t match;

    require(plain_check(vault, &match, guess, len));
    return match;
}

const struct pc_subject pc_privcall = {.name = "privcall", .run = run_call};
const struct pc_subject pc_privcall_public = {.name = "privcall-public", .run = run_public};
const struct pc_subject pc_privcall_small = {.name = "privcall-small", .run = run_small};
const struct pc_subject pc_privcall_record = {.name = "privcall-record", .run = run_record};
const struct pc_subject pc_password_privcall = {
    .name = "password-privcall", .run = run_password, .checks_password = true};
