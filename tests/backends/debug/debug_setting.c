/* Points the conformance tests at a debug build, which no name in PRIVCALL_BACKEND can choose. */
#include "support/fixture.h"

#include <stdlib.h>

__attribute__((constructor)) static void expect_a_debug_build(void)
{
    require(setenv("PRIVCALL_BACKEND", "debug-unprotected", 1) == 0);
    (void)backend_under_test(); /* it keeps its first answer */
    require(unsetenv("PRIVCALL_BACKEND") == 0);
    require(setenv("PRIVCALL_UNPROTECTED", "1", 1) == 0);
}
