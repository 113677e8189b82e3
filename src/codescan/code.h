/* Changes bytes of machine code, but never so that they form a WRPKRU or an XRSTOR. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A private, writable copy of pages that will run at `address`. */
struct pc_code {
    unsigned char *bytes;
    size_t size;
    uint64_t address;
};

/* Stores the 32-bit offset from `from` to `target`. Returns false if it does not fit. */
bool pc_store_offset(unsigned char *field, uint64_t from, uint64_t target);

/* Replaces up to 64 bytes, unless the new ones would be part of an occurrence (see find.h). */
bool pc_replace_bytes(struct pc_code *code, uint64_t address, const unsigned char *bytes,
                      size_t size);

/*
 * Writes a jump to `target` over the `size` bytes at `address`, five or more, and fills the rest
 * with int3. Returns false, and changes nothing, if it is out of reach or would make an occurrence.
 */
bool pc_plant_jump(struct pc_code *code, uint64_t address, size_t size, uint64_t target);
