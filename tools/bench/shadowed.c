/* The `function` baseline, built with the shadow stack's flags. Loading this makes the shadow. */
#include <stddef.h>
#include <stdint.h>

/* With no payload, as pc_receipt() gives; a call to that would be shadowed too. */
int64_t pc_run_shadowed(const char *payload, size_t size)
{
    (void)payload;
    return (int64_t)size;
}
