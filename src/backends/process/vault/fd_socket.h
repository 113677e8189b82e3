/* Sorts the descriptors that the program sends by the slot that they are for. */
#pragma once

#include <privcall/detail/routine.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pc_received_fds {
    size_t count;
    int fds[PRIVCALL_MAX_ARGUMENTS];
};

/* False if no message waits. One that is not of this `size` counts as having no descriptors. */
bool pc_receive_fds(int fd, void *body, size_t size, struct pc_received_fds *received);
void pc_close_received_fds(struct pc_received_fds *received);

/* Gives the descriptors that came last for this slot, or -1 unless there are exactly `count`. */
int pc_fd_socket_take(uint32_t slot, int *fds, size_t count);

/* In a copy: closes what was sent to its source. */
void pc_fd_socket_forget(void);
