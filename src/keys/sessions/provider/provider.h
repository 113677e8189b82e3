/* The session provider's state in one library context, and how it reports what it refuses. */
#pragma once

#include "keys/dispatch.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#define PC_SESSIONS_PROPERTIES "provider=privcall-sessions"

struct pc_sessions {
    OSSL_LIB_CTX *library;
    void *_Atomic default_context; /* that of OpenSSL's default provider: see overlay.h */
};

static inline bool pc_has_text(OSSL_PARAM param, const char *text)
{
    return param.data != NULL && param.data_size == strlen(text) &&
           memcmp(param.data, text, param.data_size) == 0;
}

/* Adds to the program's error queue, and gives 0. */
int pc_sessions_raise(const char *cause);

/* For what libssl would report with no cause. Each use writes to stderr only the first time. */
#define PC_EXPLAIN_ONCE(cause)                                                                     \
    do {                                                                                           \
        static atomic_flag is_explained;                                                           \
        if (!atomic_flag_test_and_set(&is_explained))                                              \
            pc_sessions_explain(cause);                                                            \
    } while (0)

void pc_sessions_explain(const char *cause);
