/* Removes one occurrence from a function. This folder is built only if Zydis has its headers. */
#pragma once

#include "codescan/code.h"
#include "codescan/patch/flow.h"
#include "codescan/report.h"

/* The most that one patch takes: a trampoline, and the bytes that are skipped in placing it. */
#define PC_ROOM_FOR_ONE 1024

/* The arguments of pc_rewrite(), and what is kept from one patch to the next. */
struct pc_patcher {
    const struct pc_object *object;
    uint64_t bias;
    struct pc_code *code;
    struct pc_code *spare;
    size_t spare_used;
    struct pc_rewrite_report *report;
    struct pc_flow flow; /* of the function that was patched last */
    bool is_out_of_memory;
};

/* Tries to remove the occurrence, which is in `function`, and sets its outcome. */
void pc_patch(struct pc_patcher *patcher, const struct pc_function *function,
              struct pc_rewrite_finding *finding);
