/*
 * Is linked into the benchmark's own copy of the provider for session keys. It counts the calls to
 * the vault in the file that BENCH_TLS_CALLS names, which one worker at a time writes.
 */
#include <fcntl.h>
#include <privcall/privcall.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static uint64_t uncounted, *calls = &uncounted;

__attribute__((constructor)) static void map_counter(void)
{
    const char *path = getenv("BENCH_TLS_CALLS");
    int fd = path != NULL ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;

    if (fd < 0)
        return;
    void *counter = ftruncate(fd, sizeof *calls) == 0
                        ? mmap(NULL, sizeof *calls, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                        : MAP_FAILED;
    if (counter != MAP_FAILED)
        calls = counter;
    close(fd);
}

/* The linker's --wrap gives these names their meaning. */
__typeof__(privcall_invoke) __real_privcall_invoke, __wrap_privcall_invoke;

int __wrap_privcall_invoke(struct privcall_vault *vault, int64_t *result, uint32_t number,
                           const uint64_t *words, size_t word_count,
                           const struct privcall_image *image)
{
    ++*calls;
    return __real_privcall_invoke(vault, result, number, words, word_count, image);
}
