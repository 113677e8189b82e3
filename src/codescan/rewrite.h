/*
 * Removes unsafe WRPKRU and XRSTOR byte sequences from machine code; see docs/pkey.md. It may
 * allocate, and loads Zydis only if there is something to rewrite. It never prints or aborts.
 */
#ifndef PC_CODESCAN_REWRITE_H
#define PC_CODESCAN_REWRITE_H

#include "codescan/find.h"
#include "codescan/module.h"

/* A private, writable copy of pages that will run at `address`. */
struct pc_code {
    unsigned char *bytes;
    size_t size;
    uint64_t address;
};

enum pc_outcome {
    /* Rewritten, by where the sequence lay. */
    PC_REWROTE_INSTRUCTION, /* a real one, which now has its check */
    PC_REWROTE_ACROSS,
    PC_REWROTE_OPCODE,
    PC_REWROTE_MODRM,
    PC_REWROTE_SIB,
    PC_REWROTE_DISPLACEMENT,
    PC_REWROTE_IMMEDIATE,
    PC_REWROTE_BRANCH_OFFSET,
    PC_REWROTE_SLACK,     /* in the page, but outside every segment */
    PC_REWROTE_DATA_PAGE, /* by the command alone: the page is no longer executable */
    /* Left, by why. */
    PC_LEFT_DATA,
    PC_LEFT_NO_FUNCTION,
    PC_LEFT_UNSURE,
    PC_LEFT_CHANGING,
    PC_LEFT_TOO_SHORT,
    PC_LEFT_NO_EQUIVALENT,
    PC_LEFT_NO_ROOM,
    PC_LEFT_APPENDED, /* by the command alone */
};

struct pc_finding {
    uint64_t address; /* where it runs */
    enum pc_stray_kind kind;
    enum pc_outcome outcome;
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
    uint16_t depth;   /* of the stack pointer, below the old code's */
    uint8_t size;     /* of the instruction */
    uint8_t saved[2]; /* DWARF numbers of borrowed registers, kept below the red zone */
    uint8_t saved_count;
};

/* Start from {0}. Each call adds to it. */
struct pc_rewrite_report {
    struct pc_finding *findings; /* one for each unsafe occurrence */
    size_t count;
    size_t left;
    struct pc_unwind_row *rows;
    size_t row_count;
};

/* The most spare room that pc_rewrite() can use; 0 if nothing in `code` is unsafe. */
size_t pc_rewrite_room(const struct pc_code *code);

/*
 * Rewrites `code`, whole pages of `module` at `load_bias`, and puts trampolines in `spare`, which
 * is within 2 GiB of the module and page-aligned. It starts at *spare_used and advances that.
 * The module must go on showing the old bytes. Without one, nothing is known to be code, and so all
 * is left.
 *
 * Returns 0 if neither has an unsafe occurrence now. Otherwise there is a message for
 * privcall_error(), and -ENOTSUP means that some were left: `code` still works, and the report
 * says why.
 */
int pc_rewrite(const struct pc_module *module, uint64_t load_bias, struct pc_code *code,
               struct pc_code *spare, size_t *spare_used, struct pc_rewrite_report *report);

void pc_rewrite_report_free(struct pc_rewrite_report *report);
bool pc_outcome_is_left(enum pc_outcome outcome);
/* One word for programs, and a phrase for people. */
const char *pc_outcome_name(enum pc_outcome outcome);
const char *pc_outcome_text(enum pc_outcome outcome);

/*
 * Writes a jump to `target` over the `size` bytes at `address`, five or more, and fills the rest
 * with int3. False, with nothing changed, if it is out of reach or would make an occurrence.
 */
bool pc_plant_jump(struct pc_code *code, uint64_t address, size_t size, uint64_t target);

/*
 * Writes .eh_frame entries for the report's trampolines, to be read at `address`, within 2 GiB of
 * them and not executable; __register_frame() takes them. Only a signal inside a trampoline needs
 * them. Returns their size, and with `bytes` NULL does no more.
 */
size_t pc_rewrite_eh_frame(const struct pc_rewrite_report *report, unsigned char *bytes,
                           uint64_t address);

#endif
