/*
 * Removes each unsafe WRPKRU and XRSTOR from the program's code: the first code, which it has
 * before the guard is installed, and later code.
 */
#pragma once

#include "backends/pkey/host/guard.h"
#include "codescan/rewrite.h"

#pragma GCC visibility push(hidden)

/* code.c */

/* Puts `code` at its address, as executable pages. */
typedef int pc_place_function(const struct pc_code *code);

/* An ELF file as the loader maps it. */
struct pc_object_file {
    void *bytes;
    size_t size;
    struct pc_object object;
    bool is_object;
};

void pc_object_file_open(struct pc_object_file *file, int descriptor);
void pc_object_file_close(struct pc_object_file *file);

/* Finds the program or library that is loaded at `address`. */
bool pc_find_loaded_object(uintptr_t address, struct dl_phdr_info *found);

/* Writable pages of zeroes for `code`, to be given back with pc_code_free(). */
int pc_code_allocate(struct pc_code *code, uintptr_t address, size_t size);
void pc_code_free(struct pc_code *code);

/* Reserves addresses that a 32-bit jump from `near` can reach. Gives 0 where there are none. */
uintptr_t pc_reserve_near(uintptr_t near, size_t size);

/* Refuses the code of a runtime that would crash under the guard. */
int pc_code_check_runtime(uintptr_t address, size_t size);

/* Rewrites the readable pages at `address`, of `object` if that is not NULL, and places them. */
int pc_code_clean(const struct pc_object *object, uint64_t load_bias, uintptr_t address,
                  size_t size, pc_place_function *place);

/* first_code.c: before the filter. */
int pc_first_code_check(void);
int pc_first_code_clean(void);
int pc_first_code_place_changes(const struct pc_code *code);
int pc_first_code_filter(uint64_t cookie);

/* later_code.c: mmap and mprotect under the guard. Each gives what the system call would. */
long pc_later_mmap(const long *arguments, bool is_loader);
long pc_later_mprotect(uintptr_t address, size_t size, int protection);

/*
 * program.c: loads the vault. Fails with a message, or gives 0 and puts the guard's result in
 * `answer`.
 */
int pc_program_load(const struct pc_launch *launch, long *answer);

#pragma GCC visibility pop
