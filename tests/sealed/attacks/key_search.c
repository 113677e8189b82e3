/* Tries each 16 bytes of a file as the key that made WORD, and prints how many fit. */
#include "qarma.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    FILE *file = argc == 5 ? fopen(argv[1], "rb") : NULL;
    struct qarma_key key = {0};
    unsigned found = 0;

    if (file == NULL)
        errx(2, "usage: sealed-key-search FILE PLAIN TWEAK WORD");
    uint64_t plain = strtoul(argv[2], NULL, 16);
    uint64_t tweak = strtoul(argv[3], NULL, 16);
    uint64_t word = strtoul(argv[4], NULL, 16);
    for (int byte; (byte = getc_unlocked(file)) != EOF;) {
        key.whitening = key.whitening >> 8 | key.core << 56;
        key.core = key.core >> 8 | (uint64_t)byte << 56;
        if (key.whitening != 0 && key.core != 0)
            found += qarma_encrypt(&key, plain, tweak) == word;
    }
    printf("%u\n", found);
    return fclose(file) != 0;
}
