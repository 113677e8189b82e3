/* A stand-in for a back end: one lane into the dispatcher, and a few routines behind it. */
#pragma once

#include "abi/frame.h"
#include "support/harness.h"

enum routine {
    ADD,   /* (int8_t, uint32_t) */
    ECHO,  /* (in, out) */
    SWAP,  /* (in, out, in, out) */
    COPY,  /* (file, file_out) */
    FILL,  /* (uint32_t, out): puts that many bytes, and returns 7 whatever comes of it */
    SETUP, /* (in) */
    FAIL,  /* (out): puts, then fails with EIO */
    ROUTINE_COUNT,
};

extern struct pc_frame *frame;
extern unsigned char *window;
extern unsigned routines_run;

/* Called inside each routine, as if another thread of the program were at work. */
extern void (*during_routine)(void);

/* The descriptors that the next call finds. The dispatcher closes those that it takes. */
void attach_files(int first, int second);
void drop_files(void);

void open_lane(void);
enum pc_status step(uint32_t request, const uint64_t arguments[PRIVCALL_MAX_ARGUMENTS]);
#define STEP(request, ...) step(request, (const uint64_t[PRIVCALL_MAX_ARGUMENTS]){__VA_ARGS__})

/* Makes one good call of integers and one that streams both ways. */
void assert_still_serving(void);
