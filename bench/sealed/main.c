/* The cost of an access to one sealed word on x86-64, beside two baselines from the same run. */
#include "access.h"
#include "base/deadline.h"
#include "qarma.h"
#include "samples.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DEFAULT_ROUNDS 32
#define MAX_ROUNDS     1000
#define DENSE_BATCHES  128
#define DENSE_BATCH    16
#define SPARSE_CALLS   32
#define SPARSE_GAP_US  300
#define CHECKED_32     0x303 /* key 3, bytes [3:0] */

static uint64_t word;

static void cipher(void)
{
    static const struct qarma_key key = {1, 2};
    static uint64_t block;

    block = qarma_encrypt(&key, block, 8);
}

static void system_call(void)
{
    syscall(SYS_getpid);
}

static void store(void)
{
    word = privcall_detail_seal(1000, (uintptr_t)&word, CHECKED_32);
}

static void load(void)
{
    if (privcall_detail_unseal(word, (uintptr_t)&word, CHECKED_32, "word") != 1000)
        errx(EXIT_FAILURE, "a load gave the wrong value");
}

static struct subject {
    const char *name;
    void (*act)(void);
    bool is_sparse;
    struct pc_samples samples;
} subjects[] = {
    {.name = "cipher, in process", .act = cipher},
    {.name = "getpid", .act = system_call},
    {.name = "store, dense", .act = store},
    {.name = "load, dense", .act = load},
    {.name = "store, sparse", .act = store, .is_sparse = true},
    {.name = "load, sparse", .act = load, .is_sparse = true},
};

#define SUBJECTS (sizeof subjects / sizeof *subjects)

static void take_turn(struct subject *subject)
{
    int batch = subject->is_sparse ? 1 : DENSE_BATCH;

    for (int left = subject->is_sparse ? SPARSE_CALLS : DENSE_BATCHES; left > 0; left--) {
        if (subject->is_sparse)
            usleep(SPARSE_GAP_US);
        uint64_t start = pc_now_ns();
        for (int i = 0; i < batch; i++)
            subject->act();
        double elapsed = (double)(pc_now_ns() - start);
        pc_samples_add(&subject->samples, (elapsed - pc_clock_cost_ns()) / batch);
    }
}

int main(int argc, char **argv)
{
    char *rest = "";
    long rounds = argc > 1 ? strtol(argv[1], &rest, 10) : DEFAULT_ROUNDS;
    double medians[SUBJECTS];

    if (argc > 2 || *rest != '\0' || rounds < 1 || rounds > MAX_ROUNDS)
        errx(2, "usage: sealed-bench [ROUNDS], with 1 to %d rounds", MAX_ROUNDS);
    while (rounds-- > 0)
        for (size_t i = 0; i < SUBJECTS; i++)
            take_turn(&subjects[i]);

    for (size_t i = 0; i < SUBJECTS; i++)
        medians[i] = pc_samples_summarise(&subjects[i].samples).median;
    printf("%-20s %10s %10s %10s\n", "", "median ns", "x cipher", "x getpid");
    for (size_t i = 0; i < SUBJECTS; i++)
        printf("%-20s %10.0f %10.1f %10.1f\n", subjects[i].name, medians[i],
               medians[i] / medians[0], medians[i] / medians[1]);
    return 0;
}
