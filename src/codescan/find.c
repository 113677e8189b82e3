/* Searches 64 bytes at a time, and then judges each occurrence by the bytes around it. */
#include "codescan/find.h"

#include "codescan/safe_sequences.h"

#include <immintrin.h>
#include <sys/param.h>

#if __STDC_HOSTED__ && !defined(PC_FIND_SSE2_ONLY)
#define WITH_AVX2 1
#endif

enum {
    WRPKRU_OPCODE = 0x01,
    ADDRESS_SIZE_PREFIX = 0x67,
    LONGEST_INSTRUCTION = 15,
    BLOCK = 64,
    /* The processor's own prefetching stops at the end of a page. */
    PREFETCH_DISTANCE = 2048,
};

/*
 * These take three successive bytes, or three vectors that were loaded a byte apart. The third byte
 * of an XRSTOR is its ModRM, which has two bits of mod, three of reg and three of r/m.
 */
#define IS_WRPKRU(b, c)    (((b) == 0x01) & ((c) == 0xef))
#define IS_XRSTOR(b, c)    (((b) == 0xae) & (((c)&0x38) == 5 << 3) & (((c)&0xc0) != 0xc0))
#define IS_STRAY(a, b, c)  (((a) == 0x0f) & (IS_WRPKRU(b, c) | IS_XRSTOR(b, c)))
#define MAY_BE_STRAY(a, b) (((a) == 0x0f) & (((b) == 0x01) | ((b) == 0xae)))

#define INLINE static inline __attribute__((always_inline))

typedef unsigned char bytes_16 __attribute__((vector_size(16), aligned(1), may_alias));
typedef unsigned char bytes_32 __attribute__((vector_size(32), aligned(1), may_alias));

static bool is_stray(const unsigned char *at)
{
    return IS_STRAY(at[0], at[1], at[2]);
}

/* Bit n is set if an occurrence begins at block[n]. */
typedef uint64_t block_matcher(const unsigned char *block);

INLINE size_t search(const unsigned char *code, size_t size, size_t at, block_matcher *match)
{
    for (; at + BLOCK + PC_STRAY_SIZE - 1 <= size; at += BLOCK) {
        __builtin_prefetch((const void *)((uintptr_t)code + at + PREFETCH_DISTANCE));

        uint64_t found = match(code + at);
        if (found != 0)
            return at + (size_t)__builtin_ctzll(found);
    }
    for (; at + PC_STRAY_SIZE <= size; at++) {
        if (is_stray(code + at))
            return at;
    }
    return size;
}

/* Testing only the first two bytes rules out nearly every block, for half the work. */
INLINE uint64_t match_sse2(const unsigned char *block)
{
    const bytes_16 *a = (const void *)block, *b = (const void *)(block + 1);
    const bytes_16 *c = (const void *)(block + 2);
    uint64_t found = 0;

    if (_mm_movemask_epi8((__m128i)(MAY_BE_STRAY(a[0], b[0]) | MAY_BE_STRAY(a[1], b[1]) |
                                    MAY_BE_STRAY(a[2], b[2]) | MAY_BE_STRAY(a[3], b[3]))) == 0)
        return 0;
    for (int i = 0; i < BLOCK / 16; i++)
        found |= (uint64_t)_mm_movemask_epi8((__m128i)IS_STRAY(a[i], b[i], c[i])) << 16 * i;
    return found;
}

#ifdef WITH_AVX2
__attribute__((target("avx2"))) INLINE uint64_t match_avx2(const unsigned char *block)
{
    const bytes_32 *a = (const void *)block, *b = (const void *)(block + 1);
    const bytes_32 *c = (const void *)(block + 2);

    if (_mm256_movemask_epi8((__m256i)(MAY_BE_STRAY(a[0], b[0]) | MAY_BE_STRAY(a[1], b[1]))) == 0)
        return 0;

    uint32_t low = _mm256_movemask_epi8((__m256i)IS_STRAY(a[0], b[0], c[0]));
    uint32_t high = _mm256_movemask_epi8((__m256i)IS_STRAY(a[1], b[1], c[1]));
    return (uint64_t)high << 32 | low;
}

__attribute__((target("avx2"))) static size_t search_avx2(const unsigned char *code, size_t size,
                                                          size_t from)
{
    return search(code, size, from, match_avx2);
}
#endif

static size_t search_fastest(const unsigned char *code, size_t size, size_t from)
{
#ifdef WITH_AVX2
    if (__builtin_cpu_supports("avx2"))
        return search_avx2(code, size, from);
#endif
    return search(code, size, from, match_sse2);
}

static enum pc_stray_kind kind_of(const unsigned char *stray)
{
    return stray[1] == WRPKRU_OPCODE ? PC_STRAY_WRPKRU : PC_STRAY_XRSTOR;
}

size_t pc_find_next(const unsigned char *code, size_t size, size_t from, enum pc_stray_kind *kind)
{
    size_t offset = from < size ? search_fastest(code, size, from) : size;

    if (offset < size && kind != NULL)
        *kind = kind_of(code + offset);
    return offset;
}

/*
 * The length from the 0F, with 32-bit or 64-bit addressing. An r/m of 4 adds a SIB byte, so this
 * reads the byte after ModRM. The displacement has one byte for mod 1, and four for mod 2 or
 * base 5.
 */
static size_t xrstor_length(const unsigned char *xrstor)
{
    unsigned mod = xrstor[2] >> 6;
    bool has_sib = (xrstor[2] & 7) == 4;
    unsigned base = xrstor[has_sib ? 3 : 2] & 7;
    size_t length = PC_STRAY_SIZE + (has_sib ? 1 : 0);

    if (mod == 1)
        return length + 1;
    return mod == 2 || base == 5 ? length + 4 : length;
}

/* There is no SIB byte. The displacement has one byte for mod 1, and two for mod 2 or r/m 6. */
static size_t xrstor_length_with_16_bit_addressing(const unsigned char *xrstor)
{
    unsigned mod = xrstor[2] >> 6;

    if (mod == 1)
        return PC_STRAY_SIZE + 1;
    return mod == 2 || (xrstor[2] & 7) == 6 ? PC_STRAY_SIZE + 2 : PC_STRAY_SIZE;
}

/* The six segments, operand size, LOCK and the two REPs. In 32-bit mode, REX is no prefix. */
static bool is_other_prefix(unsigned char byte)
{
    return byte == 0x26 || byte == 0x2e || byte == 0x36 || byte == 0x3e || byte == 0x64 ||
           byte == 0x65 || byte == 0x66 || byte == 0xf0 || byte == 0xf2 || byte == 0xf3;
}

/* Only `known` bytes before the instruction can be relied on; an earlier one may be anything. */
static bool may_have_address_size_prefix(const unsigned char *xrstor, size_t known)
{
    for (size_t back = 1; back <= LONGEST_INSTRUCTION - PC_STRAY_SIZE; back++) {
        if (back > known || *(xrstor - back) == ADDRESS_SIZE_PREFIX)
            return true;
        if (!is_other_prefix(*(xrstor - back)))
            return false;
    }
    return false;
}

static bool is_followed_by(const unsigned char *instruction, size_t length, size_t room,
                           const unsigned char *check, size_t check_size)
{
    if (room < length + check_size)
        return false;
    for (size_t i = 0; i < check_size; i++) {
        if (instruction[length + i] != check[i])
            return false;
    }
    return true;
}

bool pc_find_is_safe(const unsigned char *code, size_t size, size_t offset, uint64_t address)
{
    static const unsigned char wrpkru_check[] = {PC_SAFE_WRPKRU_CHECK};
    static const unsigned char xrstor_check[] = {PC_SAFE_XRSTOR_CHECK};

    if (offset >= size || size - offset <= PC_STRAY_SIZE || !is_stray(code + offset))
        return false;

    const unsigned char *stray = code + offset;
    size_t in_page = (address + offset) % PC_SAFE_PAGE_SIZE;
    size_t room = MIN(size - offset, PC_SAFE_PAGE_SIZE - in_page);

    if (kind_of(stray) == PC_STRAY_WRPKRU)
        return is_followed_by(stray, PC_WRPKRU_SIZE, room, wrpkru_check, sizeof wrpkru_check);

    size_t length = xrstor_length(stray);

    if (length != xrstor_length_with_16_bit_addressing(stray) &&
        may_have_address_size_prefix(stray, MIN(offset, in_page)))
        return false;
    return is_followed_by(stray, length, room, xrstor_check, sizeof xrstor_check);
}

size_t pc_find_unsafe(const unsigned char *code, size_t size, size_t from, uint64_t address)
{
    size_t offset = pc_find_next(code, size, from, NULL);

    while (offset < size && pc_find_is_safe(code, size, offset, address))
        offset = pc_find_next(code, size, offset + 1, NULL);
    return offset;
}
