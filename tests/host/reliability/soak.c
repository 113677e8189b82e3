/*
 * usage: soak CALLS [lie|leak]
 *
 * 64 threads call one vault and fork, under a stream of signals, and check every answer. The back
 * end is the one that PRIVCALL_BACKEND names. Exits 0 if all were right and memory stayed flat.
 * `lie` and `leak` plant a fault in the vault.
 */
#include "load.h"

#include "abi/frame.h"
#include "host/reliability/vaults/load_values.h"
#include "support/harness.h"
#include "support/pattern.h"
#include "support/proc.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define THREADS        64
#define ROUNDS         10
#define CALLS_PER_FORK 16384
#define LARGEST        (PC_WINDOW_SIZE + 4096)

/* Room for a few more lanes, which the library may start at any time, and for malloc's caches. */
#define RESIDENT_SLACK_KIB 4096
#define HEAP_SLACK_KIB     1024

struct caller {
    pthread_t thread;
    unsigned short random[3];
    unsigned char output[LARGEST];
};

struct usage {
    long resident_kib, heap_kib, descriptors;
    long helper_resident_kib, vault_heap_kib, helper_descriptor_slots;
};

static struct privcall_vault *vault;
static struct caller callers[THREADS];
static unsigned char pattern[2 * LARGEST];
static pthread_barrier_t barrier;
static long calls_per_turn;
static atomic_long turns_done, forks, signals;

void fail_requirement(const char *condition, const char *file, int line)
{
    dprintf(STDERR_FILENO, "%s:%d: not so: %s (%s)\n", file, line, condition, privcall_error());
    _exit(1);
}

static uint32_t draw(struct caller *caller)
{
    return (uint32_t)nrand48(caller->random);
}

static void call_with_integers(struct caller *caller)
{
    uint64_t wide = (uint64_t)draw(caller) << 33 | draw(caller);
    uint32_t narrow = draw(caller);
    int64_t result;

    require(load_mix(vault, &result, wide, narrow) == 0 && result == mixed(wide, narrow));
}

static void call_to_fail(struct caller *caller)
{
    uint8_t code = 1 + draw(caller) % 100;
    int64_t result = 1;

    require(load_fail(vault, &result, code) == -code && result == 0);
}

static void call_with_bytes(struct caller *caller, size_t size, bool as_file)
{
    const unsigned char *sent = pattern + draw(caller) % LARGEST;
    size_t received = sizeof caller->output;
    int64_t result;

    if (as_file) {
        int file = memfd_create("soak", 0);
        require(file >= 0 && pwrite(file, sent, size, 0) == (ssize_t)size);
        require(load_echo_file(vault, &result, file, caller->output, &received) == 0);
        require(close(file) == 0);
    } else {
        require(load_echo(vault, &result, sent, size, caller->output, &received) == 0);
    }
    require(result == (int64_t)size && received == size && memcmp(caller->output, sent, size) == 0);
}

/* Few sizes are under 1 KiB, since malloc's caches for those fill slowly and look like a leak. */
static void make_a_call(struct caller *caller)
{
    uint32_t choice = draw(caller) % 4096;

    if (choice == 0)
        call_with_bytes(caller, LARGEST - draw(caller) % 8192, false);
    else if (choice < 8)
        call_with_bytes(caller, 2048 + draw(caller) % 4096, true);
    else if (choice < 64)
        call_to_fail(caller);
    else if (choice < 1024)
        call_with_bytes(caller, draw(caller) % 256, false);
    else
        call_with_integers(caller);
}

static int64_t ask(int (*stub)(struct privcall_vault *, int64_t *))
{
    int64_t result;

    require(stub(vault, &result) == 0);
    return result;
}

static void fork_and_call(struct caller *caller)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        int64_t before = ask(load_calls_seen);
        for (int i = 0; i < 16; i++)
            make_a_call(caller);
        require(ask(load_calls_seen) == before + 16); /* so the copy is this child's alone */
        privcall_close(vault);
        _exit(PASSED);
    }
    require(child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child);
    require(status == W_EXITCODE(PASSED, 0));
    forks++;
}

static void *keep_calling(void *argument)
{
    struct caller *caller = argument;
    size_t room = sizeof caller->output;

    require(load_meet(vault, NULL, THREADS, pattern, LARGEST, caller->output, &room) == 0);
    for (int round = 0; round < ROUNDS; round++) {
        pthread_barrier_wait(&barrier);
        for (long i = 0; i < calls_per_turn; i++) {
            make_a_call(caller);
            if (draw(caller) % CALLS_PER_FORK == 0)
                fork_and_call(caller);
        }
        turns_done++;
    }
    pthread_barrier_wait(&barrier);
    return NULL;
}

static void count_signal(__attribute__((unused)) int number)
{
    signals++;
}

static long status_number(pid_t pid, const char *field)
{
    return strtol(status_of(pid, field), NULL, 10);
}

static struct usage measure(void)
{
    struct usage usage = {.resident_kib = status_number(getpid(), "VmRSS"),
                          .heap_kib = (long)mallinfo2().uordblks / 1024,
                          .descriptors = (long)count_entries("/proc/self/fd"),
                          .vault_heap_kib = ask(load_heap_in_use) / 1024};

    if (strcmp(privcall_backend(vault), "process") == 0) {
        pid_t helper = (pid_t)ask(load_process_id);
        usage.helper_resident_kib = status_number(helper, "VmRSS");
        usage.helper_descriptor_slots = status_number(helper, "FDSize");
    }
    return usage;
}

static void require_flat(const struct usage *first, const struct usage *now)
{
    require(now->resident_kib <= first->resident_kib + RESIDENT_SLACK_KIB);
    require(now->heap_kib <= first->heap_kib + HEAP_SLACK_KIB);
    require(now->descriptors == first->descriptors);
    require(now->helper_resident_kib <= first->helper_resident_kib + RESIDENT_SLACK_KIB);
    require(now->vault_heap_kib <= first->vault_heap_kib + HEAP_SLACK_KIB);
    /* The table doubles when many files are in flight at once. */
    require(now->helper_descriptor_slots <= 4 * THREADS);
}

static void run_rounds(void)
{
    struct usage first = {0};

    puts("calls forks signals | KiB: program, its heap, helper, vault's heap");
    for (long round = 1, next = 0; round <= ROUNDS; round++) {
        pthread_barrier_wait(&barrier);
        for (; turns_done < round * THREADS; usleep(1000))
            require(pthread_kill(callers[next++ % THREADS].thread, SIGUSR1) == 0);

        struct usage now = measure();
        long calls = round * THREADS * calls_per_turn;
        printf("%ld %ld %ld | %ld %ld %ld %ld\n", calls, (long)forks, (long)signals,
               now.resident_kib, now.heap_kib, now.helper_resident_kib, now.vault_heap_kib);
        require(fflush(stdout) == 0);
        require(ask(load_calls_seen) == calls); /* none lost, and none run twice */
        if (round == 1)
            first = now;
        require_flat(&first, &now);
    }
    pthread_barrier_wait(&barrier);
}

int main(int argc, char **argv)
{
    char *end = "";
    long calls = argc > 1 ? strtol(argv[1], &end, 10) : 0;
    const char *word = argc > 2 ? argv[2] : "";
    enum fault fault = !strcmp(word, "lie") ? LIES_ONCE : !strcmp(word, "leak") ? LEAKS : NO_FAULT;

    if (calls <= 0 || *end != '\0' || argc > (fault == NO_FAULT ? 2 : 3)) {
        dprintf(STDERR_FILENO, "usage: soak CALLS [lie|leak]\n");
        return 2;
    }
    calls_per_turn = (calls - 1) / (ROUNDS * THREADS) + 1;
    write_pattern(pattern, 0, sizeof pattern);
    /* Without SA_RESTART, so that the library's system calls are cut short. */
    require(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_signal}, NULL) == 0);
    require(privcall_open(&vault, &load_image, NULL) == 0);
    require(load_plant(vault, NULL, fault) == 0 && privcall_lock(vault) == 0);
    require(pthread_barrier_init(&barrier, NULL, THREADS + 1) == 0);
    for (int i = 0; i < THREADS; i++) {
        callers[i].random[0] = (unsigned short)i;
        require(pthread_create(&callers[i].thread, NULL, keep_calling, &callers[i]) == 0);
    }
    run_rounds();
    for (int i = 0; i < THREADS; i++)
        require(pthread_join(callers[i].thread, NULL) == 0);
    printf("%s: every answer was right, and memory stayed flat\n", privcall_backend(vault));
    privcall_close(vault);
    return 0;
}
