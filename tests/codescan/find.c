/* Built twice: against find.c as the commands have it, and as the guard has it. */
#include "codescan/find.h"

#include "support/harness.h"
#include "support/seeded.h"

#include <Zydis/Zydis.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE 4096

/* Spelled out here, so that a change to safe_sequences.h fails a test. */
#define WRPKRU       "\x0f\x01\xef"
#define WRPKRU_CHECK "\x3d\x00\x00\x00\xf0\x73\x02\x0f\x0b"
#define XRSTOR_CHECK "\x0f\xba\xe0\x09\x73\x02\x0f\x0b"

#define IS_SAFE_AT(text, offset, address)                                                          \
    pc_find_is_safe((const unsigned char *)(text), sizeof(text) - 1, offset, address)
#define IS_SAFE(text, offset) IS_SAFE_AT(text, offset, PAGE)

static bool is_xrstor_modrm(unsigned byte)
{
    return (byte >= 0x28 && byte <= 0x2f) || (byte >= 0x68 && byte <= 0x6f) ||
           (byte >= 0xa8 && byte <= 0xaf);
}

static size_t naive_next(const unsigned char *code, size_t size, size_t from)
{
    for (size_t at = from; at + 3 <= size; at++) {
        if (memcmp(code + at, WRPKRU, 3) == 0 ||
            (memcmp(code + at, "\x0f\xae", 2) == 0 && is_xrstor_modrm(code[at + 2])))
            return at;
    }
    return size;
}

static unsigned char *page_between_holes(void)
{
    unsigned char *pages = mmap(NULL, 3 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    assert_ptr_not_equal(pages, MAP_FAILED);
    assert_int_equal(mprotect(pages + PAGE, PAGE, PROT_READ | PROT_WRITE), 0);
    return pages + PAGE;
}

TEST(exactly_25_endings_of_0f_are_found)
{
    unsigned char code[128] = {[40] = 0x0f};
    unsigned found = 0;

    for (unsigned ending = 0; ending <= UINT16_MAX; ending++) {
        enum pc_stray_kind kind;

        code[41] = ending >> 8;
        code[42] = ending & 0xff;
        size_t at = pc_find_next(code, sizeof code, 0, &kind);
        assert_int_equal(at, naive_next(code, sizeof code, 0));
        if (at < sizeof code) {
            assert_int_equal(kind, code[41] == 0x01 ? PC_STRAY_WRPKRU : PC_STRAY_XRSTOR);
            found++;
        }
    }
    assert_int_equal(found, 25);
}

TEST(every_position_is_found_and_nothing_past_the_end_is_read)
{
    unsigned char *end = page_between_holes() + PAGE;

    for (size_t size = 0; size <= 200; size++) {
        unsigned char *code = end - size;

        for (size_t at = 0; at < size; at++) {
            size_t expected = at + 3 <= size ? at : size;

            memset(code, 0x90, size);
            memcpy(code + at, at % 2 ? WRPKRU : "\x0f\xae\x2c", size - at < 3 ? size - at : 3);
            assert_int_equal(pc_find_next(code, size, 0, NULL), expected);
            assert_int_equal(pc_find_unsafe(code, size, 0, 0), expected);
            assert_int_equal(pc_find_next(code, size, at + 1, NULL), size);
        }
        assert_int_equal(pc_find_next(code, size, SIZE_MAX, NULL), size);
        assert_false(pc_find_is_safe(code, size, SIZE_MAX, 0));
    }
}

TEST(dense_near_misses_agree_with_a_naive_search)
{
    static const unsigned char alphabet[] = {0x0f, 0x0f, 0x01, 0xae, 0xef, 0x2c, 0xe8, 0x66, 0xad};
    unsigned char *code = page_between_holes();
    size_t found = 0;

    for (int round = 0; round < 100; round++) {
        for (size_t i = 0; i < PAGE; i++)
            code[i] = alphabet[seeded_below(sizeof alphabet)];
        for (size_t from = 0; from < PAGE; from++, found++) {
            size_t expected = naive_next(code, PAGE, from);

            assert_int_equal(pc_find_next(code, PAGE, from, NULL), expected);
            assert_int_equal(pc_find_unsafe(code, PAGE, from, 0), expected);
            from = expected;
        }
    }
    assert_true(found > 1000);
}

TEST(a_check_with_any_bit_changed_is_not_safe)
{
    unsigned char wrpkru[] = WRPKRU WRPKRU_CHECK;
    unsigned char xrstor[] = "\x0f\xae\x28" XRSTOR_CHECK;
    unsigned char *const sequences[] = {wrpkru, xrstor};
    const size_t sizes[] = {sizeof wrpkru - 1, sizeof xrstor - 1};

    for (size_t i = 0; i < 2; i++) {
        assert_true(pc_find_is_safe(sequences[i], sizes[i], 0, 0));
        assert_false(pc_find_is_safe(sequences[i], sizes[i] - 1, 0, 0));
        for (size_t bit = 3 * 8; bit < sizes[i] * 8; bit++) {
            sequences[i][bit / 8] ^= 1 << bit % 8;
            assert_false(pc_find_is_safe(sequences[i], sizes[i], 0, 0));
            sequences[i][bit / 8] ^= 1 << bit % 8;
        }
    }
    assert_false(IS_SAFE(WRPKRU XRSTOR_CHECK "\x90", 0));
    assert_false(IS_SAFE("\x0f\xae\x28" WRPKRU_CHECK, 0));
}

TEST(a_check_that_leaves_the_page_is_not_safe)
{
    for (uint64_t address = PAGE - 20; address <= PAGE; address++) {
        assert_int_equal(IS_SAFE_AT(WRPKRU WRPKRU_CHECK, 0, address),
                         address <= PAGE - 12 || address == PAGE);
        assert_int_equal(IS_SAFE_AT("\x0f\xae\x28" XRSTOR_CHECK, 0, address),
                         address <= PAGE - 11 || address == PAGE);
    }
}

TEST(a_check_hidden_in_the_operand_of_xrstor_is_not_safe)
{
    assert_true(IS_SAFE("\x90\x0f\xae\x6c\x24\x40" XRSTOR_CHECK, 1));
    assert_false(IS_SAFE("\x90\x0f\xae\x6c\x24" XRSTOR_CHECK "\x90", 1));
    assert_false(IS_SAFE("\x90\x0f\xae\x2d" XRSTOR_CHECK "\x90\x90\x90\x90", 1));
}

static size_t decoded_length(ZydisMachineMode mode, ZydisStackWidth width,
                             const unsigned char *code)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;

    assert_true(ZYAN_SUCCESS(ZydisDecoderInit(&decoder, mode, width)));
    assert_true(
        ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, 15, &instruction)));
    assert_int_equal(instruction.mnemonic, ZYDIS_MNEMONIC_XRSTOR);
    return instruction.length;
}

TEST(xrstor_is_safe_only_if_zydis_reaches_the_check_in_both_modes)
{
    for (unsigned form = 0; form < 2 << 16; form++) {
        unsigned char before = form >> 16 ? 0x67 : 0x3e;
        unsigned char code[32] = {0x90, before, 0x0f, 0xae, form >> 8 & 0xff, form & 0xff};

        if (!is_xrstor_modrm(code[4]))
            continue;
        size_t end = 1 + decoded_length(ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64, code + 1);
        size_t end_32 =
            1 + decoded_length(ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32, code + 1);

        memcpy(code + end, XRSTOR_CHECK, sizeof XRSTOR_CHECK);
        assert_int_equal(pc_find_is_safe(code, sizeof code, 2, 0), end == end_32);
    }
}

TEST(an_address_size_prefix_counts_wherever_it_could_be)
{
    assert_false(IS_SAFE("\x90\x67\x2e\x64\x0f\xae\x2c\x24" XRSTOR_CHECK, 4));
    assert_true(IS_SAFE("\x90\x67\x2e\x48\x0f\xae\x2c\x24" XRSTOR_CHECK, 4));
    /* Before the buffer, and in the page before, which may be replaced. */
    assert_false(IS_SAFE_AT("\x2e\x0f\xae\x2c\x24" XRSTOR_CHECK, 1, 100));
    assert_false(IS_SAFE_AT("\x90\x0f\xae\x2c\x24" XRSTOR_CHECK, 1, PAGE - 1));
    assert_true(IS_SAFE_AT("\x90\x0f\xae\x2c\x24" XRSTOR_CHECK, 1, PAGE));
}

TEST(the_search_for_unsafe_ones_looks_inside_a_safe_one)
{
    static const unsigned char code[] = WRPKRU WRPKRU_CHECK "\x0f\xae\xa8" WRPKRU "\0" XRSTOR_CHECK;

    assert_true(IS_SAFE(code, 12));
    assert_int_equal(pc_find_unsafe(code, sizeof code, 0, 0), 15);
    assert_int_equal(pc_find_unsafe(code, sizeof code, 16, 0), sizeof code);
}
