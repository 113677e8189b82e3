/* The call gate's scrub by itself, which needs no keys. So it meets registers that QEMU lacks. */
#include "registers.h"

#include "support/harness.h"

void scrub(const uint32_t *xcr0, const uint32_t *mxcsr, const uint16_t *x87_control);

static const uint32_t mxcsr = MXCSR_DEFAULT | 0x2001; /* another rounding, and one flag */
static const uint16_t x87_control = X87_DEFAULT | 0x400;

TEST(without_the_scrub_every_register_keeps_the_pattern)
{
    static struct registers after;

    int64_t addresses = soil_registers(false);
    capture_registers(&after);
    assert_int_equal(soiled_parts(&after), parts_of_this_cpu());
    assert_int_equal(after.area.legacy.mxcsr & MXCSR_FLAGS, MXCSR_FLAGS);
    assert_int_equal(after.x87.instruction & INT32_MAX, addresses >> 32);
    require(!has_clean_x87_environment(&after.x87, addresses));
}

/* An instruction for registers that the CPU lacks would raise SIGILL. */
TEST(the_scrub_clears_just_the_registers_that_the_cpu_has)
{
    static const uint32_t cpus[] = {X87_PART | SSE_PART, X87_PART | SSE_PART | PC_XCR0_AVX,
                                    ALL_PARTS & ~PC_XCR0_APX, ALL_PARTS & ~PC_XCR0_AVX512,
                                    ALL_PARTS};
    static struct registers after[2 * COUNT(cpus)];
    const uint32_t upper_halves = 0x40; /* of the first 16 zmm registers, which AVX clears too */

    for (size_t i = 0; i < COUNT(after); i++) {
        const uint32_t xcr0 = cpus[i / 2] & parts_of_this_cpu();
        const uint32_t cleared = xcr0 | ((xcr0 & PC_XCR0_AVX) != 0 ? upper_halves : 0);

        int64_t addresses = soil_registers(i % 2);
        scrub(&xcr0, &mxcsr, &x87_control);
        capture_registers(&after[i]);
        assert_int_equal(soiled_parts(&after[i]), parts_of_this_cpu() & ~cleared);
        require(has_clean_x87_environment(&after[i].x87, addresses));
        assert_int_equal(after[i].area.legacy.mxcsr, mxcsr);
        assert_int_equal(after[i].area.legacy.cwd, x87_control);
    }
}
