/*
 * To an unwinder, a trampoline is a signal frame that interrupted the old instruction. It finds the
 * old code's registers and address here, and goes on by that code's own rules and exception tables,
 * which therefore need no change.
 */
#include "codescan/unwind.h"

#include "codescan/eh_frame.h"

#include <string.h>

#define CIE_SIZE        24
#define FDE_SIZE        56
#define TERMINATOR_SIZE 4

enum {
    CFA_DEF_CFA = 0x0c,
    CFA_EXPRESSION = 0x10,
    CFA_VAL_EXPRESSION = 0x16,
    OP_BREG0 = 0x70,
    COLUMN_RSP = 7,
    COLUMN_RIP = 16,
};

static unsigned char *put_word(unsigned char *at, uint64_t value)
{
    uint32_t word = (uint32_t)value;

    memcpy(at, &word, sizeof word);
    return at + sizeof word;
}

/* LEB128 of a fixed length. */
static unsigned char *put_number(unsigned char *at, int64_t value, unsigned size)
{
    for (unsigned i = 0; i < size; i++)
        *at++ = (value >> (7 * i) & 0x7f) | (i + 1 < size ? 0x80 : 0);
    return at;
}

/* Writes a rule for the register `column`, whose expression is `base` plus `offset`. */
static unsigned char *put_rule(unsigned char *at, uint8_t rule, uint8_t column, uint8_t base,
                               int64_t offset)
{
    /* LEB128 has seven bits a byte, and an offset from rip needs 32 of them. */
    unsigned size = base == COLUMN_RIP ? 5 : 2;

    *at++ = rule;
    *at++ = column;
    *at++ = 1 + size;
    *at++ = OP_BREG0 + base;
    return put_number(at, offset, size);
}

static void put_entry(unsigned char *bytes, size_t offset, uint64_t address,
                      const struct pc_unwind_row *row)
{
    unsigned char *at = put_word(bytes + offset, FDE_SIZE - 4);

    /* The length is followed by the way back to the CIE, and the code's address and size. */
    at = put_word(at, offset + 4);
    at = put_word(at, row->address - (address + offset + 8));
    at = put_word(at, row->size);
    *at++ = 0; /* no augmentation data */

    /* libgcc tells frames apart by this address, so it is one that no real frame has. */
    *at++ = CFA_DEF_CFA;
    *at++ = COLUMN_RSP;
    at = put_number(at, row->depth + 4, 2);
    at = put_rule(at, CFA_VAL_EXPRESSION, COLUMN_RSP, COLUMN_RSP, row->depth);
    at = put_rule(at, CFA_VAL_EXPRESSION, COLUMN_RIP, COLUMN_RIP,
                  (int64_t)(row->origin - row->address));
    for (int i = 0; i < row->saved_count; i++)
        at = put_rule(at, CFA_EXPRESSION, row->saved[i], COLUMN_RSP,
                      row->depth - PC_RED_ZONE_SIZE - 8 * (i + 1));
}

size_t pc_unwind_entry_offset(size_t row)
{
    return CIE_SIZE + row * FDE_SIZE;
}

size_t pc_rewrite_eh_frame(const struct pc_rewrite_report *report, unsigned char *bytes,
                           uint64_t address)
{
    /* clang-format off */
    static const unsigned char cie[CIE_SIZE] = {
        CIE_SIZE - 4, 0, 0, 0, 0, 0, 0, 0, /* the length, and the ID of a CIE */
        1, 'z', 'R', 'S', 0,               /* version 1, and S for a signal frame */
        1, 0x78, COLUMN_RIP,               /* code in units of 1, data in units of -8 */
        1, PC_EH_FROM_HERE | PC_EH_SDATA4,
    };
    /* clang-format on */
    size_t size = pc_unwind_entry_offset(report->row_count) + TERMINATOR_SIZE;

    if (bytes == NULL)
        return size;
    memset(bytes, 0, size);
    memcpy(bytes, cie, sizeof cie);
    for (size_t i = 0; i < report->row_count; i++)
        put_entry(bytes, pc_unwind_entry_offset(i), address, &report->rows[i]);
    return size;
}
