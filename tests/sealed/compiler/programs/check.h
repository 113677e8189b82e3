/* A program's argument names the case to run, which checks what it reads back. */
#pragma once

#include <privcall/sealed.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, __LINE__, #condition)
#define CASE(name)       (strcmp(argv[1], #name) == 0 && (name(), true))

static inline void check(bool holds, int line, const char *text)
{
    if (!holds) {
        fprintf(stderr, "line %d: %s\n", line, text);
        exit(1);
    }
}

/* Whether the object's bytes have `value` in them. */
static inline bool shows(const void *object, size_t size, uint32_t value)
{
    return memmem(object, size, &value, sizeof value) != NULL;
}
