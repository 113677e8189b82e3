/* Decodes a function up to an occurrence. */
#include "scan/place.h"

#include "codescan/find.h"

static bool decode_at(const struct pc_space *space, uint64_t address,
                      struct pc_instruction *instruction)
{
    unsigned char bytes[PC_MAX_INSTRUCTION_SIZE];

    return pc_decode(bytes, pc_space_read(space, address, bytes, sizeof bytes), instruction);
}

struct pc_scan_place pc_place_of(const struct pc_space *space, struct pc_cursor *cursor,
                                 uint64_t function, uint64_t address)
{
    struct pc_instruction current, next;

    if (cursor->function != function || cursor->instruction > address)
        *cursor = (struct pc_cursor){function, function};
    for (;; cursor->instruction += current.length) {
        if (!decode_at(space, cursor->instruction, &current))
            return (struct pc_scan_place){.kind = PC_PLACE_UNDECODED};
        if (address - cursor->instruction < current.length)
            break;
    }

    struct pc_scan_place place = {.instruction = current.mnemonic};
    size_t first = address - cursor->instruction;

    if (first + PC_STRAY_SIZE > current.length) {
        place.kind = PC_PLACE_ACROSS;
        if (decode_at(space, cursor->instruction + current.length, &next))
            place.next_instruction = next.mnemonic;
    } else if (current.fields[first] == PC_FIELD_OPCODE && current.changes_rights) {
        place.kind = PC_PLACE_WHOLE;
    } else {
        place.kind = PC_PLACE_OPERAND;
        place.field = current.fields[first + 1];
    }
    return place;
}
