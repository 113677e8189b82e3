/* Where an object's functions are, according to its unwind tables. */
#pragma once

#include "codescan/object.h"

/* DWARF's pointer encodings: a format in the low four bits, and what it is relative to. */
enum {
    PC_EH_ABSOLUTE = 0x00,
    PC_EH_UDATA4 = 0x03,
    PC_EH_UDATA8 = 0x04,
    PC_EH_SDATA4 = 0x0b,
    PC_EH_SDATA8 = 0x0c,
    PC_EH_FROM_HERE = 0x10,
    PC_EH_FROM_TABLE = 0x30,
    PC_EH_INDIRECT = 0x80,
    PC_EH_FORMAT_MASK = 0x0f,
};

/* What one entry of .eh_frame covers. */
struct pc_function {
    uint64_t start;
    uint64_t end;
    size_t index;          /* in the table */
    bool has_landing_pads; /* an exception may enter it anywhere */
    bool is_fragment;      /* it starts with a frame in place, as a function's cold part does */
};

/* The first finds the function that holds `address`. Each returns false if there is none. */
bool pc_object_function(const struct pc_object *object, uint64_t address,
                        struct pc_function *function);
bool pc_object_function_by_index(const struct pc_object *object, size_t index,
                                 struct pc_function *function);

/* One row of a struct pc_function_table: where a function starts, and where its FDE is. */
struct pc_eh_pair {
    int32_t function;
    int32_t entry;
};

/* These two set object->functions, which stays empty if the tables are damaged. */
void pc_eh_read_table(struct pc_object *object, uint64_t eh_frame_hdr);
/* This one is for a file with no .eh_frame_hdr. It fails only for lack of memory. */
int pc_eh_make_table(struct pc_object *object, uint64_t eh_frame, uint64_t size);

struct pc_eh_pair pc_eh_pair_at(const struct pc_function_table *table, size_t index);
void pc_eh_sort_pairs(struct pc_eh_pair *pairs, size_t count);
/* How many functions start at or before `address`. */
size_t pc_eh_count_up_to(const struct pc_function_table *table, uint64_t address);
