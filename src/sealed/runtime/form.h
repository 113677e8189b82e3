/* The `form` of an access, which compiled programs pass: key | start << 4 | end << 8. */
#pragma once

#include "../cipher/qarma.h"

#define PC_SEALED_KEYS 8

struct pc_sealed_form {
    unsigned key, start, end;
};

/* Key 0 is the master key, which only wraps others, and x86-64 has no use for that. */
static inline bool pc_sealed_read_form(uint32_t bits, struct pc_sealed_form *form)
{
    *form = (struct pc_sealed_form){bits & 0xf, bits >> 4 & 0xf, bits >> 8};
    return form->key != 0 && form->key < PC_SEALED_KEYS &&
           qarma_range_is_valid(form->start, form->end);
}
