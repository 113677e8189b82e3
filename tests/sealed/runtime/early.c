/* Prints a word that it has sealed: "early", before any library's constructor; "late"; "never". */
#include "forms.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static uint64_t word;

static bool asks_for(const char *when, int argc, char **argv)
{
    return argc == 2 && strcmp(argv[1], when) == 0;
}

static void seal_early(int argc, char **argv)
{
    if (asks_for("early", argc, argv))
        word = privcall_detail_seal(7, 8, LOW_HALF);
}

__attribute__((used, section(".preinit_array"))) static void (*early)(int, char **) = seal_early;

int main(int argc, char **argv)
{
    if (asks_for("never", argc, argv))
        return 0;
    if (asks_for("late", argc, argv))
        word = privcall_detail_seal(7, 8, LOW_HALF);
    printf("%016" PRIx64 "\n", word);
    return privcall_detail_unseal(word, 8, LOW_HALF, "word") != 7;
}
