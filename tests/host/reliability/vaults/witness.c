/* What the routines that properties.py writes have in common, and the faults that it plants. */
#include "witness.h"

#include "vault/dispatch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum fault {
    NO_FAULT,
    INPUT_EDGE,
    OUTPUT_EDGE,
    LAST_INTEGER
};

static uint32_t crc_table[256];
static char *pattern;
static enum fault fault;
static struct {
    uint32_t sizes[PRIVCALL_MAX_ARGUMENTS]; /* of the outputs, by argument */
    uint32_t piece;
    int32_t error;
} plan;

PRIVCALL_DEFINE_SETUP(load, privcall_in, bytes, int, planted)
{
    for (uint32_t i = 0; i < 256; i++) {
        crc_table[i] = i;
        for (int bit = 0; bit < 8; bit++)
            crc_table[i] = crc_table[i] >> 1 ^ (crc_table[i] & 1 ? 0xedb88320 : 0);
    }
    pattern = malloc(bytes.len);
    if (pattern == NULL)
        return -ENOMEM;
    memcpy(pattern, bytes.data, bytes.len);
    fault = planted;
    return 0;
}

PRIVCALL_DEFINE(plan, privcall_in, bytes)
{
    if (bytes.len != sizeof plan)
        return -EINVAL;
    memcpy(&plan, bytes.data, sizeof plan);
    return 0;
}

uint32_t see_bytes(uint32_t crc, const char *data, size_t len)
{
    crc = ~crc;
    for (size_t i = 0; i < len; i++)
        crc = crc >> 8 ^ crc_table[(uint8_t)(crc ^ (uint8_t)data[i])];
    return ~crc;
}

uint32_t see_integer(uint32_t crc, uint64_t value)
{
    return see_bytes(crc, (const char *)&value, sizeof value);
}

void put_planned(struct privcall_sink *sink, unsigned index, uint32_t crc)
{
    const char *bytes = pattern + (crc + index) % 4096;

    for (uint32_t done = 0, size = plan.sizes[index]; done < size; done += plan.piece)
        privcall_sink_put(sink, bytes + done, size - done < plan.piece ? size - done : plan.piece);
}

int64_t planned_result(uint32_t crc)
{
    return plan.error != 0 ? -plan.error : (int64_t)((uint64_t)crc << 32 | 1);
}

__typeof__(pc_call_copy_in) __real_pc_call_copy_in, __wrap_pc_call_copy_in;
__typeof__(pc_call_copy_out) __real_pc_call_copy_out, __wrap_pc_call_copy_out;
__typeof__(pc_dispatch) __real_pc_dispatch, __wrap_pc_dispatch;

bool __wrap_pc_call_copy_in(struct pc_call *call, const void *window)
{
    if (fault == INPUT_EDGE)
        ((char *)window)[PC_WINDOW_SIZE - 1] = 0;
    return __real_pc_call_copy_in(call, window);
}

/* Forgets a last piece of one byte. */
bool __wrap_pc_call_copy_out(struct pc_call *call, void *window)
{
    size_t before = call->streamed;
    bool is_done = __real_pc_call_copy_out(call, window);

    if (fault == OUTPUT_EDGE && before != 0 && call->streamed == before + 1)
        *(char *)window = 0;
    return is_done;
}

void __wrap_pc_dispatch(struct pc_call *call, volatile struct pc_frame *frame, void *window)
{
    if (fault == LAST_INTEGER)
        frame->arguments[PRIVCALL_MAX_ARGUMENTS - 1] &= UINT32_MAX;
    __real_pc_dispatch(call, frame, window);
}
