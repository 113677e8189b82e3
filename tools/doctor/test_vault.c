/* The vault that `privcall doctor` opens on each back end. */
#include <privcall/vault.h>

PRIVCALL_DEFINE(add_one, int32_t, number)
{
    return (int64_t)number + 1;
}
