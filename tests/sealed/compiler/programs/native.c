/* Runs a random program on this machine. */
#include <inttypes.h>
#include <stdio.h>

void program(uint64_t n);

void emit(uint64_t number)
{
    printf(" %" PRIx64, number);
}

int main(void)
{
    program(1);
}
