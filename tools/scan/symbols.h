/* What an ELF file says of the byte at a file offset: its section, its symbol, its function. */
#pragma once

#include "codescan/eh_frame.h"

#include <libelf.h>

/* Set `file` and `size`, and zero the rest. Tables are read on first use: most files need none. */
struct pc_symbol_tables {
    const unsigned char *file; /* NULL for memory that has no file */
    size_t size;
    bool is_read;
    Elf *elf;
    struct pc_object object;
    struct pc_symbol *symbols;
    size_t symbol_count;
    size_t last_section;
};

/* The names live until pc_symbol_tables_close(), and are NULL where unknown. */
struct pc_location {
    const char *section;
    const char *symbol;
    uint64_t symbol_offset;
    bool is_in_function;
    uint64_t function_offset;
};

/* Damage in the file, or a file that is not ELF, only makes the answer say less. */
struct pc_location pc_locate(struct pc_symbol_tables *tables, uint64_t offset);
void pc_symbol_tables_close(struct pc_symbol_tables *tables);

/* NULL if libelf rejects the bytes, which it only reads. */
Elf *pc_open_with_libelf(const unsigned char *bytes, size_t size);
