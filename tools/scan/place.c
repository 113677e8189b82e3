#include "scan/place.h"

#include "codescan/find.h"

#include <string.h>

static bool decode_at(const struct pc_space *space, uint64_t address,
                      struct pc_instruction *instruction)
{
    unsigned char bytes[PC_MAX_INSTRUCTION_SIZE];

    return pc_decode(bytes, pc_space_read(space, address, bytes, sizeof bytes), instruction);
}

static bool changes_key_rights(const char *mnemonic)
{
    return strcmp(mnemonic, "wrpkru") == 0 || strcmp(mnemonic, "xrstor") == 0 ||
           strcmp(mnemonic, "xrstor64") == 0;
}

struct pc_place pc_place_of(const struct pc_space *space, struct pc_cursor *cursor,
                            uint64_t function, uint64_t address)
{
    struct pc_instruction holder, next;

    if (cursor->function != function || cursor->instruction > address)
        *cursor = (struct pc_cursor){function, function};
    for (;; cursor->instruction += holder.length) {
        if (!decode_at(space, cursor->instruction, &holder))
            return (struct pc_place){.kind = PC_PLACE_UNDECODED};
        if (address - cursor->instruction < holder.length)
            break;
    }

    struct pc_place place = {.instruction = holder.mnemonic};
    size_t first = address - cursor->instruction;

    if (first + PC_STRAY_SIZE > holder.length) {
        place.kind = PC_PLACE_ACROSS;
        if (decode_at(space, cursor->instruction + holder.length, &next))
            place.next_instruction = next.mnemonic;
    } else if (holder.fields[first] == PC_FIELD_OPCODE && changes_key_rights(holder.mnemonic)) {
        place.kind = PC_PLACE_WHOLE;
    } else {
        place.kind = PC_PLACE_OPERAND;
        place.field = holder.fields[first + 1];
    }
    return place;
}
