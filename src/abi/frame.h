/*
 * The call frame: how a request and its reply cross the boundary, on every back end.
 *
 * A lane is one frame and one window in memory that both sides can write. The program fills in a
 * request, the back end runs one step of the vault's dispatcher, and the frame holds the reply.
 *
 * The bytes of all privcall_in arguments travel back to back through the window, and so do the
 * bytes of all privcall_out arguments. There are no offsets to forge. A stream longer than the
 * window takes further steps: the vault replies PC_MORE_INPUT or PC_MORE_OUTPUT, and the program
 * answers PC_REQUEST_CONTINUE. Every piece but the last fills the window.
 *
 * Public bytes stay out of those streams if they fit in the window. Each such argument gets a place
 * at the window's end, where the routine uses it. Both sides work the places out from the lengths,
 * with pc_window_take(). The pieces then fill what is left, up to PC_WINDOW_SIZE.
 *
 * The vault never waits for a privcall_line. It replies PC_MORE_INPUT with that argument's number,
 * from 1, as the result. The program waits for the file, and continues with the number of bytes
 * that are ready as the first argument. Or it gives up, with PC_REQUEST_ABANDON.
 *
 * The frame's layout is the same in every flavour, and built vaults depend on it: see
 * PC_RUNTIME_VERSION in image.h.
 */
#pragma once

#include <privcall/detail/routine.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PC_MAX_CALL_BYTES (16U << 20) /* inputs, outputs and files together */
#define PC_MAX_LINE_BYTES 4096        /* without the line's end */
#define PC_MAX_TEXT_BYTES 200         /* from privcall_fail() */
#define PC_MAX_LANES      128
#define PC_MAX_ERRNO      4095

/* A step costs `process` two context switches. On `ring` it is cheap, and a window is pinned. */
#define PC_WINDOW_SIZE_64_BIT (256U << 10)
#define PC_WINDOW_SIZE_I386   (64U << 10)
#ifdef __i386__
#define PC_WINDOW_SIZE PC_WINDOW_SIZE_I386
#else
#define PC_WINDOW_SIZE PC_WINDOW_SIZE_64_BIT
#endif

#define PC_MIN_PIECE_SIZE   (16U << 10)
#define PC_PUBLIC_ALIGNMENT 64U

/*
 * Takes a place for a public input's length or output's room from the first `*left` bytes of the
 * window. If it fits, its offset is the new `*left`. If not, it travels as ordinary bytes do.
 */
static inline bool pc_window_take(size_t *left, uint64_t size)
{
    if (size > *left - PC_MIN_PIECE_SIZE)
        return false;
    *left = (*left - (size_t)size) & ~(size_t)(PC_PUBLIC_ALIGNMENT - 1);
    return true;
}

/* Any lower request is a routine's index. */
#define PC_REQUEST_CONTINUE 0x80000000U
#define PC_REQUEST_LOCK     0x80000001U
#define PC_REQUEST_ABANDON  0x80000002U /* wipes an unfinished call, and replies PC_NO_ROUTINE */

enum pc_status {
    PC_DONE = 0,
    PC_MORE_INPUT = 1,
    PC_MORE_OUTPUT = 2,    /* result and lengths are final already */
    PC_ROUTINE_FAILED = 3, /* result is the routine's negative errno */
    PC_NO_ROOM = 4,        /* lengths are the sizes needed */
    PC_NO_ROUTINE = 5,
    PC_LOCKED = 6,
    PC_TOO_BIG = 7,
    PC_OUT_OF_RANGE = 8, /* result is the argument's index */
    PC_NO_MEMORY = 9,
    PC_READ_FAILED = 10,  /* result is a negative errno */
    PC_WRITE_FAILED = 11, /* result is a negative errno */
    PC_MALFORMED = 12,    /* the request broke this protocol, or changed while the vault ran it */
    PC_NO_LINE = 13,      /* the file was at its end */
    PC_LINE_TOO_LONG = 14,
};

/*
 * Why a routine failed, or may be about to. It is all zero between calls: the vault clears it when
 * a routine succeeds, and the program after any failure. The program trusts none of it.
 */
struct pc_frame_failure {
    char refused_call[32]; /* the name of the last that the sandbox refused to this routine */
    uint32_t text_size;    /* of the routine's own text, which starts the window */
    uint32_t reserved;
};

struct pc_frame {
    uint32_t request;
    uint32_t status;
    union {
        /* An integer's value, an input's length or an output's room. Zero for all else. */
        uint64_t arguments[PRIVCALL_MAX_ARGUMENTS];
        struct {
            int64_t result;
            uint32_t lengths[PRIVCALL_MAX_ARGUMENTS]; /* of each output, by argument */
        };
    };
    struct pc_frame_failure failure;
};

_Static_assert(offsetof(struct pc_frame, failure) == 56 && sizeof(struct pc_frame) == 96,
               "all that a successful call touches shares a cache line with a back end's word");
