/* Carries a call's bytes and files through a lane, by the protocol of abi/frame.h. */
#pragma once

#include "host/vault.h"

struct pc_stream {
    struct pc_stream_part {
        unsigned char *data;
        size_t len;
    } parts[PRIVCALL_MAX_ARGUMENTS]; /* by argument; what is still to move */
};

struct pc_request {
    uint32_t code;
    uint64_t arguments[PRIVCALL_MAX_ARGUMENTS];
    struct pc_stream input;
    struct pc_stream output; /* the room */
    size_t *lengths[PRIVCALL_MAX_ARGUMENTS];
    int fds[PRIVCALL_MAX_ARGUMENTS];
    size_t fd_count;
    int line_fds[PRIVCALL_MAX_ARGUMENTS]; /* by argument */
    unsigned lines;                       /* a bit for each argument that is a line */
    unsigned public_bytes;                /* and for each that is public */

    int64_t result;
    uint32_t reply_lengths[PRIVCALL_MAX_ARGUMENTS];
};

/* Fills in a zeroed request from a stub's words. */
int pc_request_parse(struct pc_request *request, const struct pc_image_routine *routine,
                     const uint64_t *words, size_t word_count);

/* Multiplies the time-out of this thread's later requests. The key client looks this up by name. */
void pc_request_stretch_timeout(uint32_t factor) PC_EXPORT(stretch_timeout);

/* Runs the whole call and wipes the lane. Results as the back end's exchange(). */
int pc_request_run(struct pc_request *request, struct privcall_vault *vault, struct pc_lane *lane);

/* Tells the caller each output's length: what was written, what is needed, or 0. */
void pc_request_finish(const struct pc_request *request, int err);
