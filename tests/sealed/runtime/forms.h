#pragma once

#include "access.h"

#define FORM(key, end, start) ((key) | (start) << 4 | (end) << 8)
#define WHOLE                 FORM(3, 7, 0)
#define LOW_HALF              FORM(3, 3, 0)

static inline uint64_t round_trip(uint64_t value, uint64_t tweak, uint32_t form)
{
    return privcall_detail_unseal(privcall_detail_seal(value, tweak, form), tweak, form, "s.field");
}
