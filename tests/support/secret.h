/* A random secret that the test can send and search for, yet never holds in one piece. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define SECRET_SIZE 32

void choose_secret(void);

/* The reading end of a pipe that holds the secret. */
int pipe_with_secret(void);

/* Reads the secret from a pipe, a byte at a time. */
void assert_pipe_gives_secret(int fd);

/* Writes its first `size` bytes: for an argument, or to make an unprotected control. */
void spell_secret(volatile void *place, size_t size);

/* Each of these looks for the secret's first 8 bytes, so that it also finds an integer. */
bool secret_is_in(const void *bytes, size_t size);
bool secret_is_in_pages(uintptr_t start, size_t size); /* which need not be mapped */
bool secret_is_in_file(const char *path);
bool secret_is_in_own_memory(void);
bool secret_is_in_own_memory_off_the_stack(void);
bool secret_is_in_process(pid_t pid);
