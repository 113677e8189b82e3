/*
 * A process to scan: `scan-target LIBRARY [cut]`. It prints the address of its first page of made
 * code, and waits for its input to end.
 */
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define PAGE 4096

/* The test has the same list. */
enum page {
    FIRST,
    EXECUTE_ONLY,
    DATA,
    GUARD,
    NOT_GUARD,
    CUT,
    PAGES,
};

static void put_wrpkru(char *at)
{
    /* Volatile, so that it does not become an immediate in this program's own code. */
    static const volatile char wrpkru[] = "\x0f\x01\xef";

    for (int i = 0; i < 3; i++)
        at[i] = wrpkru[i];
}

static void protect(char *page, int rights)
{
    if (mprotect(page, PAGE, rights) != 0)
        err(1, "mprotect");
}

static void map_memfd(char *page, const char *name, off_t size)
{
    int fd = memfd_create(name, 0);

    if (ftruncate(fd, size) != 0 || mmap(page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
                                         MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED)
        err(1, "%s", name);
}

int main(int argc, char **argv)
{
    char *pages =
        mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (argc < 2 || pages == MAP_FAILED || dlopen(argv[1], RTLD_NOW) == NULL)
        errx(1, "cannot start");
    /* Under Yama, the scanner is no ancestor. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);

    map_memfd(pages + GUARD * PAGE, "privcall-guard", PAGE);
    map_memfd(pages + NOT_GUARD * PAGE, "privcall-guard2", PAGE);
    if (argc > 2)
        map_memfd(pages + CUT * PAGE, "cut", 0);
    for (int page = FIRST; page < CUT; page++) {
        put_wrpkru(pages + page * PAGE + 100);
        if (page > FIRST)
            put_wrpkru(pages + page * PAGE - 1);
    }
    protect(pages + FIRST * PAGE, PROT_READ | PROT_EXEC);
    protect(pages + EXECUTE_ONLY * PAGE, PROT_EXEC);

    printf("%p\n", (void *)pages);
    fflush(stdout);
    return getchar() != EOF;
}
