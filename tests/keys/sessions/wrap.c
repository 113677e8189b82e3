/* The session vault's wide-block cipher, outside a vault. */
#include "keys/sessions/vault/wrap.h"

#include "support/harness.h"

#include <string.h>

int privcall_sink_put(struct privcall_sink *sink, const void *bytes, size_t count)
{
    (void)sink, (void)bytes, (void)count;
    return -ENOSPC;
}

static struct pc_plain unwrap(unsigned use, const struct pc_plain *wrapped)
{
    struct pc_plain plain;

    require(pc_unwrap(use, (privcall_in){(const char *)wrapped->bytes, wrapped->size}, &plain));
    return plain;
}

/* A stream cipher or a block mode would leave the other eight bytes of these zeros as they were. */
static void assert_all_changed(const struct pc_plain *value)
{
    assert_null(memmem(value->bytes, value->size, (char[8]){0}, 8));
}

TEST(a_change_anywhere_in_a_wrapped_value_changes_all_of_it)
{
    require(pc_wrap_start());
    for (size_t size = 16; size <= 100; size++) {
        struct pc_plain wrapped = {.size = size};

        require(pc_wrap(PC_WRAP_TLS13_KEY, &wrapped) && wrapped.size == size);
        assert_all_changed(&wrapped);
        struct pc_plain plain = unwrap(PC_WRAP_TLS13_KEY, &wrapped);
        assert_memory_equal(plain.bytes, (char[100]){0}, size);
        plain = unwrap(PC_WRAP_TLS13_SECRET, &wrapped);
        assert_all_changed(&plain);
        for (size_t at = 0; at < size; at++) {
            wrapped.bytes[at] ^= 1;
            plain = unwrap(PC_WRAP_TLS13_KEY, &wrapped);
            assert_all_changed(&plain);
            wrapped.bytes[at] ^= 1;
        }
    }
}
