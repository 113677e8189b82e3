/*
 * Reads .eh_frame and .eh_frame_hdr, as the Linux Standard Base defines them. Each function has an
 * entry, its FDE, which points to a CIE for what several functions have in common.
 */
#include "codescan/eh_frame.h"

#include "base/elf.h"
#include "base/error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAX_AUGMENTATION 8
#define MIN_ENTRY_SIZE   16

/* The operations of an FDE that only move on to a later instruction. */
#define CFA_ADVANCE_LOC4 0x04 /* those below it are a no-op, and other moves */
#define CFA_ADVANCE_LOC  0x40 /* plus a distance */
#define CFA_OFFSET       0x80 /* the first that is no longer CFA_ADVANCE_LOC */

/* Once a read fails, every later one gives 0. */
struct reader {
    const unsigned char *bytes;
    size_t left;
    uint64_t address;
    bool failed;
};

struct cie {
    uint8_t pointer_encoding;
    bool has_augmentation_data;
    bool has_landing_pads;
};

static struct reader read_from(const struct pc_object *object, uint64_t address)
{
    struct reader reader = {.address = address};

    reader.bytes = pc_object_bytes(object, address, &reader.left);
    reader.failed = reader.bytes == NULL;
    return reader;
}

static bool skip(struct reader *reader, uint64_t size)
{
    if (reader->failed || size > reader->left) {
        reader->failed = true;
        return false;
    }
    reader->bytes += size;
    reader->left -= size;
    reader->address += size;
    return true;
}

static uint64_t read_unsigned(struct reader *reader, size_t size)
{
    uint64_t value = 0;

    if (skip(reader, size))
        memcpy(&value, reader->bytes - size, size);
    return value;
}

static uint64_t read_leb128(struct reader *reader)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = read_unsigned(reader, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    reader->failed = true;
    return 0;
}

static uint64_t read_pointer(struct reader *reader, uint8_t encoding)
{
    unsigned relative_to = encoding & ~PC_EH_FORMAT_MASK;
    uint64_t base = relative_to == PC_EH_FROM_HERE ? reader->address : 0;

    if (relative_to != PC_EH_ABSOLUTE && relative_to != PC_EH_FROM_HERE)
        reader->failed = true;
    switch (encoding & PC_EH_FORMAT_MASK) {
    case PC_EH_UDATA4:
        return base + read_unsigned(reader, 4);
    case PC_EH_SDATA4:
        return base + (uint64_t)(int32_t)read_unsigned(reader, 4);
    case PC_EH_ABSOLUTE:
    case PC_EH_UDATA8:
    case PC_EH_SDATA8:
        return base + read_unsigned(reader, 8);
    default:
        reader->failed = true;
        return 0;
    }
}

/* A reader of just the CIE or FDE at `address`, after its length. */
static struct reader read_entry(const struct pc_object *object, uint64_t address)
{
    struct reader reader = read_from(object, address);
    uint64_t length = read_unsigned(&reader, 4);

    if (length == 0 || length > reader.left)
        reader.failed = true;
    else
        reader.left = length;
    return reader;
}

static bool read_cie(const struct pc_object *object, uint64_t address, struct cie *cie)
{
    struct reader reader = read_entry(object, address);
    char letters[MAX_AUGMENTATION];
    size_t count = 0;

    *cie = (struct cie){0};
    uint64_t id = read_unsigned(&reader, 4);
    uint64_t version = read_unsigned(&reader, 1);
    if (id != 0 || (version != 1 && version != 3))
        return false;
    while ((letters[count] = (char)read_unsigned(&reader, 1)) != '\0')
        if (++count == MAX_AUGMENTATION)
            return false;
    for (int i = 0; i < 3; i++) /* two alignment factors, and the return address's column */
        read_leb128(&reader);

    /* Each letter announces one more field, but for S, which marks a signal frame. */
    for (size_t i = 0; i < count; i++) {
        if (i == 0 && letters[i] == 'z') {
            cie->has_augmentation_data = true;
            read_leb128(&reader);
        } else if (letters[i] == 'R') {
            cie->pointer_encoding = (uint8_t)read_unsigned(&reader, 1);
        } else if (letters[i] == 'P') {
            cie->has_landing_pads = true;
            read_pointer(&reader, read_unsigned(&reader, 1) & ~PC_EH_INDIRECT);
        } else if (letters[i] == 'L') {
            skip(&reader, 1);
        } else if (letters[i] != 'S') {
            return false;
        }
    }
    return !reader.failed;
}

static bool read_function(const struct pc_object *object, uint64_t address,
                          struct pc_function *function)
{
    struct reader reader = read_entry(object, address);
    struct cie cie;

    uint64_t back_to_cie = read_unsigned(&reader, 4);
    if (back_to_cie == 0 || !read_cie(object, address + 4 - back_to_cie, &cie))
        return false;
    uint64_t start = read_pointer(&reader, cie.pointer_encoding);
    uint64_t size = read_pointer(&reader, cie.pointer_encoding & PC_EH_FORMAT_MASK);
    if (cie.has_augmentation_data)
        skip(&reader, read_leb128(&reader));
    if (reader.failed || start >= PC_ELF_MAX_ADDRESS || size >= PC_ELF_MAX_ADDRESS)
        return false;

    /* A whole function starts with its CIE's rules, so its first operation changes none. */
    uint64_t first = read_unsigned(&reader, 1);
    bool advances = first <= CFA_ADVANCE_LOC4 || (first > CFA_ADVANCE_LOC && first < CFA_OFFSET);
    *function = (struct pc_function){
        .start = start,
        .end = start + size,
        .has_landing_pads = cie.has_landing_pads,
        .is_fragment = !advances,
    };
    return true;
}

void pc_eh_read_table(struct pc_object *object, uint64_t eh_frame_hdr)
{
    struct reader reader = read_from(object, eh_frame_hdr);
    uint64_t version = read_unsigned(&reader, 1);
    uint8_t frame_encoding = (uint8_t)read_unsigned(&reader, 1);
    uint8_t count_encoding = (uint8_t)read_unsigned(&reader, 1);
    uint8_t pair_encoding = (uint8_t)read_unsigned(&reader, 1);
    uint64_t eh_frame = read_pointer(&reader, frame_encoding);
    uint64_t count = read_pointer(&reader, count_encoding);

    if (!reader.failed && version == 1 && pair_encoding == (PC_EH_FROM_TABLE | PC_EH_SDATA4) &&
        count <= reader.left / sizeof(struct pc_eh_pair))
        object->functions =
            (struct pc_function_table){reader.bytes, count, eh_frame_hdr, eh_frame, NULL};
}

static int compare_pairs(const void *left, const void *right)
{
    const struct pc_eh_pair *a = left, *b = right;

    if (a->function != b->function)
        return a->function < b->function ? -1 : 1;
    return (a->entry > b->entry) - (a->entry < b->entry);
}

void pc_eh_sort_pairs(struct pc_eh_pair *pairs, size_t count)
{
    qsort(pairs, count, sizeof *pairs, compare_pairs);
}

int pc_eh_make_table(struct pc_object *object, uint64_t eh_frame, uint64_t size)
{
    struct reader whole = read_from(object, eh_frame);

    if (whole.failed || size > whole.left || size > INT32_MAX)
        return 0;
    size_t capacity = size / MIN_ENTRY_SIZE + 1, count = 0;
    struct pc_eh_pair *pairs = calloc(capacity, sizeof *pairs);
    if (pairs == NULL)
        return pc_fail(ENOMEM, "no memory for a table of functions");

    for (uint64_t at = 0; at < size && count < capacity;) {
        struct reader entry = read_entry(object, eh_frame + at);
        struct pc_function function;

        if (entry.failed)
            break;
        if (read_function(object, eh_frame + at, &function) && function.end > function.start) {
            int64_t distance = (int64_t)(function.start - eh_frame);
            if (distance == (int32_t)distance)
                pairs[count++] = (struct pc_eh_pair){(int32_t)distance, (int32_t)at};
        }
        at += 4 + entry.left;
    }
    pc_eh_sort_pairs(pairs, count);
    object->functions =
        (struct pc_function_table){(const unsigned char *)pairs, count, eh_frame, eh_frame, pairs};
    return 0;
}

struct pc_eh_pair pc_eh_pair_at(const struct pc_function_table *table, size_t index)
{
    struct pc_eh_pair pair;

    memcpy(&pair, table->pairs + index * sizeof pair, sizeof pair);
    return pair;
}

size_t pc_eh_count_up_to(const struct pc_function_table *table, uint64_t address)
{
    size_t low = 0, high = table->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->base + (uint64_t)pc_eh_pair_at(table, middle).function <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool pc_object_function_by_index(const struct pc_object *object, size_t index,
                                 struct pc_function *function)
{
    const struct pc_function_table *table = &object->functions;

    if (index >= table->count ||
        !read_function(object, table->base + (uint64_t)pc_eh_pair_at(table, index).entry, function))
        return false;
    function->index = index;
    return true;
}

bool pc_object_function(const struct pc_object *object, uint64_t address,
                        struct pc_function *function)
{
    size_t count = pc_eh_count_up_to(&object->functions, address);

    return count > 0 && pc_object_function_by_index(object, count - 1, function) &&
           function->start <= address && address < function->end;
}
