/* The vault that `privcall doctor` opens on each back end. */
#include <privcall/vault.h>

PRIVCALL_DEFINE(successor, int32_t, number)
{
    return (int64_t)number + 1;
}
