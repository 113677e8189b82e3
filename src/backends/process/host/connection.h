/* The program's end of a connection to a helper: the four descriptors of abi/process.h. */
#pragma once

#include "backends/process/host/helper.h"

struct pc_helper_fds {
    int theirs[PC_HELPER_FD_COUNT]; /* the helper's ends, to hand over and then close */
    int report;                     /* the program's end of the report pipe */
};

/* Makes the descriptors and a record for a helper that has yet to be started. */
int pc_connection_create(uint32_t timeout_ms, uint32_t window_extra,
                         const struct pc_forbidden_calls *forbidden, struct pc_instance **helper,
                         struct pc_helper_fds *helper_fds);
void pc_helper_fds_close_theirs(struct pc_helper_fds *helper_fds);
void pc_helper_fds_close(struct pc_helper_fds *helper_fds);

/* Whether the mappings pass to a child at the next fork. At first they do not. */
int pc_connection_set_inherited(struct pc_instance *helper, bool is_inherited);

/* This ends the helper, unless a child has inherited the lock. */
void pc_connection_release_liveness_lock(struct pc_instance *helper);

/* Frees the record; `is_mapped` is false in a child that did not inherit the mappings. */
void pc_connection_destroy(struct pc_instance *helper, bool is_mapped);

/* An anonymous file of `size` bytes, or a negative errno with a message. */
int pc_memfd_create(const char *name, unsigned flags, size_t size);
