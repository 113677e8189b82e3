/* What is known of one function: where its instructions start, and what may branch where. */
#pragma once

#include "codescan/eh_frame.h"

struct pc_decoded;

/* Addresses are those at which the code runs, apart from those in `function`. */
struct pc_flow {
    const struct pc_object *object;
    uint64_t bias;
    struct pc_function function;
    uint64_t start, end;
    const unsigned char *bytes;
    uint8_t *marks;          /* one for each byte */
    bool decodes;            /* it all decodes, and no branch leads into an instruction */
    bool has_hidden_entries; /* a jump table or an exception may enter it anywhere */
    bool may_hold_data;      /* among the bytes that no direct path reaches */
};

/* Returns false only for lack of memory. The caller frees `marks`. */
bool pc_flow_open(struct pc_flow *flow, const struct pc_object *object, uint64_t bias,
                  const struct pc_function *function);

/* The instruction that holds `address`, if it is surely one, and nothing branches into it. */
bool pc_flow_instruction(const struct pc_flow *flow, uint64_t address, struct pc_decoded *decoded);
/* Whether [start, end), of several instructions, can be entered only at its start. */
bool pc_flow_has_one_entry(const struct pc_flow *flow, uint64_t start, uint64_t end);
bool pc_falls_through(const struct pc_decoded *decoded);

/* The padding after the object's function `index`, if nothing can run or read it. */
bool pc_flow_padding(const struct pc_flow *flow, size_t index, uint64_t *start, uint64_t *end);
