/* Times the search for WRPKRU and XRSTOR against memmem, in turns, on the same bytes. */
#include "../../tools/bench/samples.h"

#include "base/deadline.h"
#include "codescan/find.h"
#include "codescan/safe_sequences.h"

#include <err.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROUNDS       15
#define QUICK_ROUNDS 1
#define CACHED_SIZE  (256 << 10)
#define LARGE_SIZE   (256 << 20)
#define CACHE_LINE   64
#define QUICK_SIZE   (4 << 20)

/* find.c once more, built as the guard builds it. */
size_t pc_find_next_sse2(const unsigned char *code, size_t size, size_t from,
                         enum pc_stray_kind *kind);

struct bytes {
    const unsigned char *data;
    size_t size;
};

/* Not the wall clock: a long turn would be charged for other processes' time. */
static uint64_t cpu_time_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * PC_NS_PER_S + (uint64_t)now.tv_nsec;
}

static size_t count_with(__typeof__(pc_find_next) *next, struct bytes code)
{
    size_t count = 0;

    for (size_t at = 0; (at = next(code.data, code.size, at, NULL)) < code.size; at++)
        count++;
    return count;
}

static size_t count_fastest(struct bytes code)
{
    return count_with(pc_find_next, code);
}

static size_t count_sse2(struct bytes code)
{
    return count_with(pc_find_next_sse2, code);
}

/* One pass for WRPKRU alone, which is half the job, so the baseline is a generous one. */
static size_t count_memmem(struct bytes code)
{
    static const unsigned char needle[] = {PC_WRPKRU_BYTES};
    const unsigned char *end = code.data + code.size;
    size_t count = 0;

    for (const unsigned char *at = code.data;
         (at = memmem(at, (size_t)(end - at), needle, sizeof needle)) != NULL; at++)
        count++;
    return count;
}

/* The floor that memory sets: one byte of each cache line, and no search. */
static size_t only_read(struct bytes code)
{
    size_t sum = 0;

    for (size_t at = 0; at < code.size; at += CACHE_LINE)
        sum += code.data[at];
    return sum;
}

enum {
    FASTEST,
    SSE2,
    MEMMEM,
    READ,
    SEARCHES
};

static void measure(const char *name, struct bytes pattern, size_t size, int rounds)
{
    static size_t (*const searches[SEARCHES])(struct bytes) = {count_fastest, count_sse2,
                                                               count_memmem, only_read};
    struct pc_samples samples[SEARCHES] = {0};
    size_t found[SEARCHES] = {0};
    double microseconds[SEARCHES];
    unsigned char *code = malloc(size);

    if (code == NULL)
        errx(EXIT_FAILURE, "cannot allocate %zu bytes", size);
    for (size_t at = 0; at < size; at += pattern.size)
        memcpy(code + at, pattern.data, size - at < pattern.size ? size - at : pattern.size);

    for (int turn = 0; turn < rounds * SEARCHES; turn++) {
        int search = turn % SEARCHES;
        uint64_t start = cpu_time_ns();

        found[search] = searches[search]((struct bytes){code, size});
        pc_samples_add(&samples[search], (double)(cpu_time_ns() - start));
    }
    free(code);
    if (found[FASTEST] != found[SSE2] || found[FASTEST] < found[MEMMEM])
        errx(EXIT_FAILURE, "the searches disagree on %s", name);

    for (int search = 0; search < SEARCHES; search++) {
        double page_share = (double)PC_SAFE_PAGE_SIZE / (double)size;

        microseconds[search] = pc_samples_summarise(&samples[search]).median * page_share / 1000;
    }
    printf("%-24s %8.3f %8.3f %8.3f %8.3f %10.2f %10.2f\n", name, microseconds[FASTEST],
           microseconds[SSE2], microseconds[MEMMEM], microseconds[READ],
           microseconds[FASTEST] / microseconds[MEMMEM], microseconds[SSE2] / microseconds[MEMMEM]);
}

static int keep_largest_code(struct dl_phdr_info *object, size_t size, void *result)
{
    struct bytes *largest = result;

    (void)size;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];

        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            segment->p_filesz > largest->size)
            *largest = (struct bytes){(const unsigned char *)(object->dlpi_addr + segment->p_vaddr),
                                      segment->p_filesz};
    }
    return 0;
}

int main(int argc, char **argv)
{
    static const unsigned char near_miss[] = {0x0f, 0x01};
    bool quick = argc == 2 && strcmp(argv[1], "--quick") == 0;
    int rounds = quick ? QUICK_ROUNDS : ROUNDS;
    struct bytes libc = {0};

    if (argc > 1 && !quick)
        errx(2, "usage: bench-scan [--quick]");
    dl_iterate_phdr(keep_largest_code, &libc);
    if (libc.size == 0)
        errx(EXIT_FAILURE, "cannot find libc's code");

    printf("Microseconds for each 4 KiB page, as medians of %d turns. The fastest here is %s.\n",
           rounds, __builtin_cpu_supports("avx2") ? "AVX2" : "SSE2");
    printf("%-24s %8s %8s %8s %8s %10s %10s\n", "bytes", "fastest", "SSE2", "memmem", "read",
           "fastest/mm", "SSE2/mm");
    measure("libc's code, in cache", libc, libc.size, rounds);
    measure("libc's code, from memory", libc, quick ? QUICK_SIZE : LARGE_SIZE, rounds);
    measure("0F 01 throughout", (struct bytes){near_miss, sizeof near_miss}, CACHED_SIZE, rounds);
    return EXIT_SUCCESS;
}
