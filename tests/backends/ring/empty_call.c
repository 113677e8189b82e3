/* Makes empty calls from a fixed address, where the emulator's debugger can pick one up. */
#include "specimen.h"

#include <err.h>
#include <string.h>
#include <sys/mman.h>

#define CALLER ((void *)0x100000000000) /* NOLINT(performance-no-int-to-ptr) */

typedef int stub(struct privcall_vault *vault, int64_t *result);
typedef int caller(struct privcall_vault *vault, int64_t *result, stub *callee);

int main(void)
{
    static const char code[] = "\x50\xff\xd2\x59\xc3"; /* push %rax; call *%rdx; pop %rcx; ret */
    struct privcall_vault *vault;
    int64_t result;

    if (mmap(CALLER, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != CALLER)
        err(1, "mmap");
    memcpy(CALLER, code, sizeof code);
    if (privcall_open(&vault, &specimen_image, NULL) != 0 || privcall_lock(vault) != 0 ||
        specimen_nothing(vault, &result) != 0 ||
        ((caller *)CALLER)(vault, &result, specimen_nothing) != 0)
        errx(1, "%s", privcall_error());
    privcall_close(vault);
    return 0;
}
