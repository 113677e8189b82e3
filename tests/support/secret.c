#include "support/secret.h"

#include "abi/ring.h"
#include "support/cpu.h"
#include "support/harness.h"
#include "support/proc.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>

#define MASK        0xa5
#define SOUGHT_SIZE 8
#define PAGE        4096

/* Volatile, or the compiler would unmask it all at once, in a register that may be spilled. */
static volatile unsigned char masked[SECRET_SIZE];
static sigjmp_buf unreadable;

void choose_secret(void)
{
    require(getrandom((void *)masked, sizeof masked, 0) == sizeof masked);
    /* With no NUL, LF or CR, it passes whole as a line or as a string. */
    for (size_t i = 0; i < SECRET_SIZE; i++)
        masked[i] ^= ((masked[i] ^ MASK) & 0x70) == 0 ? 0x10 : 0;
    /* The top bit of an integer stays clear, so that a routine may return it. */
    masked[7] = ((masked[7] ^ MASK) & 0x7f) ^ MASK;
    masked[0] = ((masked[0] ^ MASK) | 1) ^ MASK;
}

int pipe_with_secret(void)
{
    int ends[2];

    require(pipe(ends) == 0);
    for (size_t i = 0; i < SECRET_SIZE; i++)
        require(write(ends[1], &(unsigned char){masked[i] ^ MASK}, 1) == 1);
    close(ends[1]);
    return ends[0];
}

void assert_pipe_gives_secret(int fd)
{
    for (size_t i = 0; i < SECRET_SIZE; i++) {
        unsigned char byte;

        require(read(fd, &byte, 1) == 1 && (byte ^ MASK) == masked[i]);
    }
}

void spell_secret(volatile void *place, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile unsigned char *)place)[i] = masked[i] ^ MASK;
}

/* Tries `count` starting places, and so may read a little past them. */
__attribute__((no_sanitize("address"))) static bool starts_within(const unsigned char *bytes,
                                                                  size_t count)
{
    unsigned char first = masked[0] ^ MASK;

    for (size_t at = 0; at < count; at++) {
        size_t same = 1;

        if (bytes[at] != first)
            continue;
        while (same < SOUGHT_SIZE && (bytes[at + same] ^ MASK) == masked[same])
            same++;
        if (same == SOUGHT_SIZE)
            return true;
    }
    return false;
}

bool secret_is_in(const void *bytes, size_t size)
{
    return size >= SOUGHT_SIZE && starts_within(bytes, size - SOUGHT_SIZE + 1);
}

bool secret_is_in_file(const char *path)
{
    int fd = open(path, O_RDONLY);
    struct stat status;

    require(fd >= 0 && fstat(fd, &status) == 0);
    void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    require(bytes != MAP_FAILED);
    bool found = secret_is_in(bytes, status.st_size);
    munmap(bytes, status.st_size);
    close(fd);
    return found;
}

static void leave_page(int signal)
{
    siglongjmp(unreadable, signal);
}

static bool is_in_page(const unsigned char *page)
{
    if (sigsetjmp(unreadable, 0) != 0)
        return false;
    return starts_within(page, PAGE);
}

/* Terabytes that describe other memory, and hold none of its bytes. They start a page early. */
static bool is_sanitizer_shadow(__attribute__((unused)) const struct mapping *mapping)
{
#ifdef __SANITIZE_ADDRESS__
    return (uintptr_t)mapping->start + mapping->size > ASAN_SHADOW_START &&
           (uintptr_t)mapping->start < ASAN_SHADOW_END;
#else
    return false;
#endif
}

/* By plain loads, as an over-read would: they also reach pages that the kernel will not copy. */
bool secret_is_in_pages(uintptr_t start, size_t size)
{
    struct sigaction leave = {.sa_handler = leave_page, .sa_flags = SA_NODEFER};
    struct sigaction old_segv;
    struct sigaction old_bus;
    bool found = false;

    require(sigaction(SIGSEGV, &leave, &old_segv) == 0 && sigaction(SIGBUS, &leave, &old_bus) == 0);
    for (uintptr_t page = start - start % PAGE; page < start + size && !found; page += PAGE)
        found = is_in_page((const unsigned char *)page); /* NOLINT(performance-no-int-to-ptr) */
    require(sigaction(SIGSEGV, &old_segv, NULL) == 0 && sigaction(SIGBUS, &old_bus, NULL) == 0);
    return found;
}

static bool is_ring_area(const struct mapping *mapping)
{
    return strcmp(mapping->name, PC_RING_DEVICE) == 0;
}

/* The ring device's 512 GiB are too many to try; these are the lanes that a test can have used. */
static bool is_in_ring_lanes(void)
{
    bool found = false;

    for (uintptr_t slot = 0; slot < 4 && !found; slot++)
        found = secret_is_in_pages(PC_RING_SLOTS_START + slot * PC_RING_SLOT_SIZE,
                                   4UL * PC_RING_LANE_SIZE);
    return found;
}

static bool search_own_memory(bool with_stack)
{
    bool found = false;

    for (const struct mapping *mapping = mappings_of(getpid()); mapping->size && !found;
         mapping++) {
        bool is_left_out =
            is_sanitizer_shadow(mapping) || (!with_stack && strcmp(mapping->name, "[stack]") == 0);

        if (is_ring_area(mapping))
            found = is_in_ring_lanes();
        else if (mapping->access[0] == 'r' && !is_left_out)
            found = secret_is_in_pages((uintptr_t)mapping->start, mapping->size);
    }
    return found;
}

bool secret_is_in_own_memory(void)
{
    return search_own_memory(true);
}

/* Newer compilers' ASan would move local variables off the stack, to where the search looks. */
const char *__asan_default_options(void)
{
    return "detect_stack_use_after_return=0";
}

bool secret_is_in_own_memory_off_the_stack(void)
{
    return search_own_memory(false);
}

bool secret_is_in_process(pid_t pid)
{
    int memory = open(proc_path(pid, "mem"), O_RDONLY);
    size_t pages_read = 0;
    bool found = false;

    require(memory >= 0);
    for (const struct mapping *mapping = mappings_of(pid); mapping->size; mapping++) {
        if (!mapping->resident_kib || is_sanitizer_shadow(mapping) || is_ring_area(mapping))
            continue;
        for (size_t at = 0; at < mapping->size && !found; at += PAGE) {
            unsigned char page[PAGE + SOUGHT_SIZE];
            ssize_t size = pread(memory, page, sizeof page, (off_t)(mapping->start + at));

            pages_read += size > 0;
            found = size > 0 && secret_is_in(page, size);
            explicit_bzero(page, sizeof page);
        }
    }
    close(memory);
    require(pages_read > 0);
    return found;
}
