/* The control for the search for keys: the library's two functions, with no vault. */
#include "access.h"
#include "form.h"

#include <stdlib.h>
#include <unistd.h>

static struct qarma_key keys[PC_SEALED_KEYS];

static struct pc_sealed_form prepare(uint32_t bits)
{
    struct pc_sealed_form form;

    if (!pc_sealed_read_form(bits, &form) ||
        (keys->core == 0 && getentropy(keys, sizeof keys) != 0))
        abort();
    return form;
}

uint64_t privcall_detail_seal(uint64_t value, uint64_t tweak, uint32_t form)
{
    struct pc_sealed_form parts = prepare(form);

    return qarma_seal(&keys[parts.key], value, tweak, parts.start, parts.end);
}

uint64_t privcall_detail_unseal(uint64_t word, uint64_t tweak, uint32_t form,
                                __attribute__((unused)) const char *field)
{
    struct pc_sealed_form parts = prepare(form);

    if (!qarma_unseal(&keys[parts.key], word, tweak, parts.start, parts.end, &word))
        abort();
    return word;
}
