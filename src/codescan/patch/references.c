/* Looks at every byte for an offset or a pointer, and decodes only where one may be. */
#include "codescan/patch/references.h"

#include "codescan/eh_frame.h"
#include "codescan/opcodes.h"

#include <emmintrin.h>
#include <string.h>
#include <sys/param.h>

#define SHORT_REACH (128 + PC_SHORT_JUMP_SIZE)
#define BLOCK_SIZE  16

struct range {
    uint64_t start;
    uint64_t size;
};

static bool holds(struct range range, uint64_t address)
{
    return address - range.start < range.size;
}

bool pc_decode_in_object(const struct pc_object *object, uint64_t address, uint64_t end,
                         struct pc_decoded *decoded)
{
    size_t size;
    const unsigned char *bytes = pc_object_bytes(object, address, &size);

    return bytes != NULL && pc_zydis_decode(bytes, MIN(size, end - address), address, decoded);
}

bool pc_decode_up_to(const struct pc_object *object, uint64_t address, struct pc_decoded *decoded)
{
    struct pc_function function;

    if (!pc_object_function(object, address, &function))
        return false;
    for (uint64_t at = function.start; pc_decode_in_object(object, at, function.end, decoded);)
        if ((at = pc_decoded_end(decoded)) > address)
            return true;
    return false;
}

/* The bytes at `address` look like an offset into the range, but decoding may rule that out. */
static bool may_be_offset(const struct pc_object *object, uint64_t address, struct range range)
{
    struct pc_decoded decoded;

    return !pc_decode_up_to(object, address, &decoded) ||
           (pc_is_relative(&decoded) && holds(range, pc_relative_target(&decoded)));
}

static bool is_short_branch(unsigned char opcode)
{
    return opcode == PC_OPCODE_SHORT_JUMP || (opcode & 0xf0) == PC_OPCODE_SHORT_JUMP_IF ||
           (opcode >= PC_OPCODE_LOOPNE && opcode <= PC_OPCODE_JRCXZ);
}

static bool has_short_reference(const struct pc_object *object, struct range range)
{
    for (uint64_t i = 0; i < range.size + 2 * SHORT_REACH; i++) {
        uint64_t at = range.start - SHORT_REACH + i;
        size_t size;
        const unsigned char *bytes = pc_object_bytes(object, at, &size);

        if (size >= 2 && is_short_branch(bytes[0]) &&
            holds(range, at + 2 + (uint64_t)(int8_t)bytes[1]) && may_be_offset(object, at, range))
            return true;
    }
    return false;
}

/* Whether a 32-bit offset at one of 16 bytes leads into the range. It reads 19 bytes. */
static bool block_leads_to(const unsigned char *bytes, uint64_t address, struct range range)
{
    /* SSE2 compares only with a sign, so both sides are moved by INT32_MIN. */
    uint32_t first = (uint32_t)(address + 4 - range.start) + (uint32_t)INT32_MIN;
    __m128i ends = _mm_add_epi32(_mm_set1_epi32((int)first), _mm_set_epi32(12, 8, 4, 0));
    __m128i limit = _mm_set1_epi32((int)((uint32_t)range.size + (uint32_t)INT32_MIN));
    __m128i hits = _mm_setzero_si128();

#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        __m128i offsets = _mm_loadu_si128((const void *)(bytes + i));
        __m128i targets = _mm_add_epi32(_mm_add_epi32(ends, _mm_set1_epi32(i)), offsets);
        hits = _mm_or_si128(hits, _mm_cmplt_epi32(targets, limit));
    }
    return _mm_movemask_epi8(hits) != 0;
}

/* What comes just before the offset of a call, a jump, or an operand that is relative to rip. */
static bool precedes_offset(unsigned char byte)
{
    bool is_modrm_for_rip = (byte & 0xc7) == 0x05; /* mod 0 and r/m 5 */
    bool ends_xbegin = byte == 0xf8;

    return byte == PC_OPCODE_CALL || byte == PC_OPCODE_JUMP || (byte & 0xf0) == PC_OPCODE_JUMP_IF ||
           is_modrm_for_rip || ends_xbegin;
}

static bool has_long_reference(const struct pc_object *object, const Elf64_Phdr *segment,
                               struct range range)
{
    size_t size;
    const unsigned char *bytes = pc_object_bytes(object, segment->p_vaddr, &size);

    for (size_t block = 0; block < size; block += BLOCK_SIZE) {
        if (size - block >= BLOCK_SIZE + 3 &&
            !block_leads_to(bytes + block, segment->p_vaddr + block, range))
            continue;
        for (size_t i = block; i < block + BLOCK_SIZE && i + 4 <= size; i++) {
            uint64_t at = segment->p_vaddr + i;
            int32_t offset;

            memcpy(&offset, bytes + i, sizeof offset);
            /* Padding has zeros in it, which lead to just after themselves. */
            if (i > 0 && precedes_offset(bytes[i - 1]) && offset != 0 &&
                holds(range, at + 4 + (uint64_t)offset) && may_be_offset(object, at, range))
                return true;
        }
    }
    return false;
}

bool pc_code_refers_to(const struct pc_object *object, uint64_t start, uint64_t end)
{
    struct range range = {start, end - start};

    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];

        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            has_long_reference(object, segment, range))
            return true;
    }
    return has_short_reference(object, range);
}

bool pc_data_points_to(const struct pc_object *object, uint64_t start, uint64_t end)
{
    struct range range = {start, end - start};

    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        size_t size;

        if (segment->p_type != PT_LOAD)
            continue;
        const unsigned char *bytes = pc_object_bytes(object, segment->p_vaddr, &size);
        for (size_t at = -segment->p_vaddr % 8; at + 8 <= size; at += 8) {
            uint64_t pointer;

            memcpy(&pointer, bytes + at, sizeof pointer);
            if (holds(range, pointer) || holds(range, pointer - object->load_bias))
                return true;
        }
    }
    return false;
}
