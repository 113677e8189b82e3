/* The keys of sealed fields. They are made here, and no routine gives them out. */
#include "../form.h"

#include <privcall/vault.h>

#include <errno.h>
#include <sys/random.h>

static struct qarma_key keys[PC_SEALED_KEYS];

PRIVCALL_DEFINE_SETUP(make_keys)
{
    return getentropy(keys, sizeof keys) == 0 ? 0 : -errno;
}

/* Both routines give 1 for an intact word, which goes to `out` since it may look like an errno. */
PRIVCALL_DEFINE(seal, uint64_t, value, uint64_t, tweak, uint32_t, form_bits, privcall_out, out)
{
    struct pc_sealed_form form;

    if (!pc_sealed_read_form(form_bits, &form))
        return -EINVAL;
    uint64_t word = qarma_seal(&keys[form.key], value, tweak, form.start, form.end);
    int err = privcall_put(out, &word, sizeof word);
    return err != 0 ? err : 1;
}

PRIVCALL_DEFINE(unseal, uint64_t, word, uint64_t, tweak, uint32_t, form_bits, privcall_out, out)
{
    struct pc_sealed_form form;
    uint64_t value;

    if (!pc_sealed_read_form(form_bits, &form))
        return -EINVAL;
    if (!qarma_unseal(&keys[form.key], word, tweak, form.start, form.end, &value))
        return 0;
    int err = privcall_put(out, &value, sizeof value);
    return err != 0 ? err : 1;
}
