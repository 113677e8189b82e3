/* Checks each change to machine code on a copy before making it. */
#include "codescan/code.h"

#include "codescan/find.h"
#include "codescan/opcodes.h"

#include <string.h>
#include <sys/param.h>

#define MAX_REPLACEMENT 64
/* An occurrence that includes a new byte reaches at most this far into the old ones. */
#define MARGIN (PC_STRAY_SIZE - 1)

bool pc_store_offset(unsigned char *field, uint64_t from, uint64_t target)
{
    int64_t distance = (int64_t)(target - from);
    int32_t offset = (int32_t)distance;

    memcpy(field, &offset, sizeof offset);
    return offset == distance;
}

bool pc_replace_bytes(struct pc_code *code, uint64_t address, const unsigned char *bytes,
                      size_t size)
{
    unsigned char trial[MARGIN + MAX_REPLACEMENT + MARGIN];
    uint64_t offset = address - code->address;

    if (size > MAX_REPLACEMENT || offset > code->size || size > code->size - offset)
        return false;
    size_t before = MIN(offset, MARGIN);
    size_t after = MIN(code->size - offset - size, MARGIN);
    memcpy(trial, code->bytes + offset - before, before + size + after);
    memcpy(trial + before, bytes, size);
    if (pc_find_next(trial, before + size + after, 0, NULL) != before + size + after)
        return false;
    memcpy(code->bytes + offset, bytes, size);
    return true;
}

bool pc_plant_jump(struct pc_code *code, uint64_t address, size_t size, uint64_t target)
{
    unsigned char bytes[MAX_REPLACEMENT];

    memset(bytes, PC_OPCODE_INT3, sizeof bytes);
    bytes[0] = PC_OPCODE_JUMP;
    return size >= PC_JUMP_SIZE && pc_store_offset(bytes + 1, address + PC_JUMP_SIZE, target) &&
           pc_replace_bytes(code, address, bytes, size);
}
