/* The `function` baseline, built with the shadow stack's flags. Loading it sets that stack up. */
#include <stddef.h>
#include <stdint.h>

/* With no payload, as pc_expected_answer() gives; a call to that would be shadowed too. */
int64_t pc_run_shadowed(const char *payload, size_t size)
{
    (void)payload;
    return (int64_t)size;
}
