/* What an ELF file says of the byte at a file offset: its section, its symbol, its function. */
#ifndef PC_SCAN_LANDMARKS_H
#define PC_SCAN_LANDMARKS_H

#include "codescan/module.h"

#include <libelf.h>

/* Set `file` and `size`, and zero the rest. Tables are read on first use: most files need none. */
struct pc_landmarks {
    const unsigned char *file; /* NULL for memory that has no file */
    size_t size;
    bool is_read;
    Elf *elf;
    struct pc_module module;
    struct pc_symbol *symbols;
    size_t symbol_count;
    size_t last_section;
};

/* The names live until pc_landmarks_close(), and are NULL where unknown. */
struct pc_landmark {
    const char *section;
    const char *symbol;
    uint64_t into_symbol;
    bool is_in_function;
    uint64_t into_function;
};

/* Damage in the file, or a file that is not ELF, only makes the answer say less. */
struct pc_landmark pc_landmark_at(struct pc_landmarks *landmarks, uint64_t offset);
void pc_landmarks_close(struct pc_landmarks *landmarks);

/* NULL if libelf rejects the bytes, which it only reads. */
Elf *pc_open_with_libelf(const unsigned char *bytes, size_t size);

#endif
