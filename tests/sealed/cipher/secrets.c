/* Marks the cipher's inputs as undefined, so that Valgrind reports a branch or address from them.
 */
#include "qarma.h"

#include <valgrind/memcheck.h>

static volatile uint64_t table[16];

int main(int argc, __attribute__((unused)) char **argv)
{
    struct {
        struct qarma_key key;
        uint64_t value, tweak;
    } secret = {{1, 2}, 3, 4};
    uint64_t value;

    VALGRIND_MAKE_MEM_UNDEFINED(&secret, sizeof secret);
    uint64_t word = qarma_seal(&secret.key, secret.value, secret.tweak, 0, 3);
    bool is_sound = qarma_unseal(&secret.key, word, secret.tweak, 0, 3, &value);
    if (argc > 1) /* the control: an S-box in a table */
        table[0] = table[word & 0xf];
    VALGRIND_MAKE_MEM_DEFINED(&is_sound, sizeof is_sound);
    return is_sound ? 0 : 2;
}
