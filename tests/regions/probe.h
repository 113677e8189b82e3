/* A region to test, and ways to try an access that leave the thread's rights as they were. */
#pragma once

#include "cpu/cpu.h"
#include "support/harness.h"

#include <privcall/region.h>

#include <pthread.h>

#define PAGE ((size_t)PC_PAGE_SIZE)
#define MARK 'm'

/* One page, all allocated, whose first byte is MARK. */
struct specimen {
    struct privcall_region *region;
    char *data;
    const char *view;
};

/* On the back end that PRIVCALL_REGION_BACKEND names. */
struct specimen make(enum privcall_region_kind kind);

#define FOR_EACH_KIND(kind)                                                                        \
    for (enum privcall_region_kind kind = PRIVCALL_REGION_SECRET;                                  \
         (kind) <= PRIVCALL_REGION_READABLE; (kind)++)

bool can_load(const void *address);

/* Stores a zero, which is the value of every byte of a specimen but the first. */
bool can_store(const void *address);

bool is_open(const struct specimen *specimen);
void set_first_byte(const struct specimen *specimen, char value);

void on_signal(int number, void (*handler)(int));
void run_in_thread(void *(*body)(void *), void *argument);

/* Whether the mapping has this flag in /proc/self/smaps, such as "dd". */
bool has_vm_flag(const void *address, const char *flag);

/* From now on the library sees a machine with swap, and a user who may lock only so much. */
void limit_locking_and_feign_swap(size_t bytes);

/* From now on the system call fails. */
void refuse_system_call(int number, int code);
