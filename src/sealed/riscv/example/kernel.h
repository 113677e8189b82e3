/* A small kernel, built twice: with the compiler plug-in, and with UNSEALED as the control. */
#pragma once

#include "isa.h"

#define CONTEXT_WORDS 31 /* pc, ra, sp, x5 to x31, and a zero */
#define THREAD_KEYS   (CONTEXT_WORDS * 8)

#ifndef __ASSEMBLER__
#include <stdbool.h>
#include <stddef.h>

#include <privcall/sealed.h>

#include "board.h"

#define EXIT_USAGE   1
#define EXIT_STOPPED 3

#define ROOT  0
#define GUEST 1000

struct credentials {
    uint32_t uid PRIVCALL_SEALED;
    uint32_t gid PRIVCALL_SEALED;
};

struct security {
    bool enforcing PRIVCALL_SEALED;
};

struct keyring {
    uint64_t high PRIVCALL_SEALED;
    uint64_t low PRIVCALL_SEALED;
};

struct file_operations {
    const char *(*read)(void);
    const char *(*erase)(void);
};

struct tag {
    uint64_t high, low;
};

/* context.S knows the first two members. */
struct thread {
    uint64_t context[CONTEXT_WORDS];
    uint64_t keys[4]; /* for return addresses and for the context, under the master key */
    struct credentials credentials;
    _Alignas(16) uint64_t stack[256];
};

enum {
    SHELL,
    ADMIN,
    WORKER,
    THREAD_COUNT,
};

/* Places in a context. */
enum {
    SAVED_PC = 0,
    SAVED_SP = 2,
    SAVED_A0 = 8,
};

struct scenario {
    const char *name;
    void (*shell)(void);
    void (*worker)(void);
};

/* In a register, where no stray write can change it. */
static inline struct thread *current(void)
{
    struct thread *thread;
    __asm__("mv %0, tp" : "=r"(thread));
    return thread;
}

/* context.S */
void draw_thread_keys(struct thread *thread);
void seal_first_context(struct thread *thread);
_Noreturn void resume(struct thread *thread);

/* threads.c */
extern struct thread threads[THREAD_COUNT];
void thread_create(unsigned index, uintptr_t entry, uint64_t argument);
_Noreturn void threads_run(void);
void let_others_run(void);

/* services.c */
extern struct security security;
extern struct keyring keyring;
extern struct file_operations file_operations;
void log_in(uint32_t user);
bool read_key(void);
struct tag sign(uint64_t blocks);
const char *request_read(void);
const char *request_erase(void);

/* scenarios.c */
extern const struct scenario scenarios[]; /* ends with a null name */
extern unsigned chosen_place;

/* stray.S: the bugs. The compiler cannot see what they touch. */
uint64_t stray_read(uintptr_t address);
void stray_write(uintptr_t address, uint64_t word);

static inline __attribute__((always_inline)) int hex_digit(char character)
{
    if (character >= '0' && character <= '9')
        return character - '0';
    character |= 'a' - 'A';
    return character >= 'a' && character <= 'f' ? character - 'a' + 10 : -1;
}
#endif
