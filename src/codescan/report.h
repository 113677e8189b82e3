/* What the rewriter did with each occurrence, and how to unwind from the code that it added. */
#pragma once

#include "codescan/find.h"

enum pc_rewrite_outcome {
    /* It was rewritten. These say where it lay, and report.c has a phrase for each. */
    PC_REWROTE_INSTRUCTION, /* a real one, which now has its check */
    PC_REWROTE_ACROSS,
    PC_REWROTE_OPCODE,
    PC_REWROTE_MODRM,
    PC_REWROTE_SIB,
    PC_REWROTE_DISPLACEMENT,
    PC_REWROTE_IMMEDIATE,
    PC_REWROTE_BRANCH_OFFSET,
    PC_REWROTE_SLACK,     /* in the page, but outside every segment */
    PC_REWROTE_DATA_PAGE, /* only from `privcall rewrite` */
    /* It was left as it is. These say why. */
    PC_LEFT_DATA,
    PC_LEFT_NO_FUNCTION,
    PC_LEFT_UNSURE,
    PC_LEFT_CHANGING,
    PC_LEFT_TOO_SHORT,
    PC_LEFT_NO_EQUIVALENT,
    PC_LEFT_NO_ROOM,
    PC_LEFT_APPENDED, /* only from `privcall rewrite` */
};

struct pc_rewrite_finding {
    uint64_t address; /* where it runs */
    enum pc_stray_kind kind;
    enum pc_rewrite_outcome outcome;
    /*
     * The instructions that were replaced. If `spans_several`, a thread that is stopped strictly
     * inside them cannot go on. A return address stays valid in every case.
     */
    uint64_t patch_start, patch_end;
    bool spans_several;
};

/* One new instruction, and the state of the old code that it stands for. */
struct pc_unwind_row {
    uint64_t address;
    uint64_t origin;  /* the old instruction that the program is about to run */
    uint16_t depth;   /* how far the stack pointer is below the old code's */
    uint8_t size;     /* of the instruction */
    uint8_t saved[2]; /* DWARF numbers of the registers that are saved below the red zone */
    uint8_t saved_count;
};

/* Start from {0}. Each call of pc_rewrite() adds to it. */
struct pc_rewrite_report {
    struct pc_rewrite_finding *findings; /* one for each unsafe occurrence */
    size_t count;
    size_t left; /* how many of them were not rewritten */
    struct pc_unwind_row *rows;
    size_t row_count;
};

void pc_rewrite_report_free(struct pc_rewrite_report *report);

bool pc_outcome_is_left(enum pc_rewrite_outcome outcome);
/* The name is one word, for JSON. The text is a phrase, for people. */
const char *pc_outcome_name(enum pc_rewrite_outcome outcome);
const char *pc_outcome_text(enum pc_rewrite_outcome outcome);
