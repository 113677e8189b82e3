#pragma once

#include <errno.h>
#include <openssl/err.h>
#include <privcall/vault.h>

/* A routine's result. A failure says `what` and no more, since libcrypto's reason may tell more. */
static inline int64_t pc_result_of(bool is_done, const char *what)
{
    if (is_done)
        return 0;
    ERR_clear_error();
    return privcall_fail(EINVAL, "%s", what);
}
