/* What PRIVCALL_DEFINE tells the vault runtime about a routine. Not for use by name. */
#ifndef PRIVCALL_DETAIL_ROUTINE_H
#define PRIVCALL_DETAIL_ROUTINE_H

#include <stddef.h>
#include <stdint.h>

#define PRIVCALL_MAX_ARGUMENTS 6

/* How an argument crosses the boundary. Built vaults store these numbers. */
enum privcall_kind {
    PRIVCALL_KIND_NONE = 0,
    PRIVCALL_KIND_BOOL = 1,
    PRIVCALL_KIND_I8 = 2,
    PRIVCALL_KIND_U8 = 3,
    PRIVCALL_KIND_I16 = 4,
    PRIVCALL_KIND_U16 = 5,
    PRIVCALL_KIND_I32 = 6,
    PRIVCALL_KIND_U32 = 7,
    PRIVCALL_KIND_I64 = 8,
    PRIVCALL_KIND_U64 = 9,
    PRIVCALL_KIND_IN = 10,
    PRIVCALL_KIND_OUT = 11,
    PRIVCALL_KIND_FILE = 12,
    PRIVCALL_KIND_FILE_OUT = 13,
    PRIVCALL_KIND_LINE = 14,
    PRIVCALL_KIND_STREAM = 15,
    PRIVCALL_KIND_STREAM_OUT = 16,
    PRIVCALL_KIND_PUBLIC_IN = 17,
    PRIVCALL_KIND_PUBLIC_OUT = 18,
};

#define PRIVCALL_LAST_KIND PRIVCALL_KIND_PUBLIC_OUT

/* What the stub takes for an argument of this kind: bytes, room for bytes, or a descriptor. */
#define PRIVCALL_KIND_IS_IN(kind) ((kind) == PRIVCALL_KIND_IN || (kind) == PRIVCALL_KIND_PUBLIC_IN)
#define PRIVCALL_KIND_IS_OUT(kind)                                                                 \
    ((kind) == PRIVCALL_KIND_OUT || (kind) == PRIVCALL_KIND_PUBLIC_OUT)
#define PRIVCALL_KIND_IS_FD(kind)                                                                  \
    ((kind) >= PRIVCALL_KIND_FILE && (kind) <= PRIVCALL_KIND_STREAM_OUT)

#define PRIVCALL_KIND_IS_PUBLIC(kind)                                                              \
    ((kind) == PRIVCALL_KIND_PUBLIC_IN || (kind) == PRIVCALL_KIND_PUBLIC_OUT)

/* Starts with the bytes of the argument's own type, so that a thunk can copy them out. */
union privcall_argument {
    uint64_t integer;
    struct {
        const char *data;
        size_t len;
    } bytes;
    struct privcall_sink *sink;
};

struct privcall_routine {
    int64_t (*thunk)(const union privcall_argument *arguments);
    uint8_t is_setup;
    uint8_t argument_count;
    uint8_t kinds[PRIVCALL_MAX_ARGUMENTS];
};

/*
 * Rises with each privcall_fail() and each refused system call. If it has risen during a routine,
 * the thunk passes the result through privcall_settle_failure(), which resets it. Some gates call a
 * thunk directly, so the dispatcher's own test is not enough. The compiler drops the thunk's test
 * from a routine that calls nothing.
 */
extern __thread unsigned long privcall_failure_count;
__attribute__((cold)) int64_t privcall_settle_failure(int64_t result);

/* Written by `privcall build`, in the order of the image's routine list. */
extern const struct privcall_routine *const privcall_routine_table[];
extern const uint32_t privcall_routine_count;

#endif
