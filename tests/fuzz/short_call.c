/* A short call on pkey. The input gives a routine's signature, its frame, and how much it puts. */
#include "backends/pkey/vault/short_call.h"
#include "fuzz/fuzz.h"

#include <privcall/vault.h>

#define ARENA_START (1ULL << 44)
#define ARENA_END   (1ULL << 45)
#define SECRET      's'

static struct privcall_routine routine;
static struct pc_pkey_frame frame, request;
static char window[PC_PKEY_SHORT_BYTES];
static size_t put_size;

static uint64_t take_value(struct input *input)
{
    static const uint64_t edges[] = {
        0,         PC_PKEY_SHORT_BYTES / 2, PC_PKEY_SHORT_BYTES, 16U << 20, ARENA_START, ARENA_END,
        1ULL << 47};
    uint64_t choice = take_number(input, 1) % 8;

    if (choice >= sizeof edges / sizeof *edges)
        return take_number(input, 8);
    return edges[choice] + (uint64_t)(int8_t)take_number(input, 1);
}

/* Nothing is mapped at these addresses, so the routine only looks at them. */
static void check_public(const char *place, unsigned index)
{
    __uint128_t start = (uintptr_t)place, end = start + request.common.arguments[index];

    require(start == end || start == request.addresses[index]);
    require(start == end || end <= ARENA_START || (start >= ARENA_END && end <= 1ULL << 47));
}

static int64_t run_routine(const union privcall_argument *arguments)
{
    static char secret[UINT16_MAX];

    memset(secret, SECRET, put_size);
    for (unsigned i = 0; i < routine.argument_count; i++) {
        uint8_t kind = routine.kinds[i];
        uint64_t value = request.common.arguments[i];
        require(!PRIVCALL_KIND_IS_FD(kind));
        if (kind == PRIVCALL_KIND_IN)
            require(arguments[i].bytes.len == value && arguments[i].bytes.data[value] == '\0');
        else if (kind == PRIVCALL_KIND_OUT)
            privcall_sink_put(arguments[i].sink, secret, put_size);
        else if (kind == PRIVCALL_KIND_PUBLIC_IN)
            check_public(arguments[i].bytes.data, i);
        else if (kind == PRIVCALL_KIND_PUBLIC_OUT && value != 0)
            check_public(privcall_place((privcall_public_out){arguments[i].sink}, 0), i);
        else if (kind <= PRIVCALL_KIND_U64)
            require(arguments[i].integer == value);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};

    put_size = take_number(&input, 2);
    routine = (struct privcall_routine){run_routine, false, take_number(&input, 1) % 7, {0}};
    for (unsigned i = 0; i < routine.argument_count; i++) {
        routine.kinds[i] = 1 + take_number(&input, 1) % PRIVCALL_LAST_KIND;
        request.common.arguments[i] = take_value(&input);
        request.addresses[i] = take_value(&input);
    }
    frame = request;
    window[0] = 0;
    pc_short_calls_prepare(ARENA_START, ARENA_END);
    pc_short_call_run(&routine, &frame, window);
    require(frame.common.status == PC_DONE || window[0] != SECRET);
    for (unsigned i = 0; i < routine.argument_count && frame.common.status == PC_DONE; i++)
        require(!PRIVCALL_KIND_IS_OUT(routine.kinds[i]) ||
                frame.common.lengths[i] <= request.common.arguments[i]);
    return 0;
}
