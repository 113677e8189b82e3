/* Sorts the descriptors that the program sends by the slot that they are for. */
#ifndef PC_PROCESS_VAULT_MAILBOX_H
#define PC_PROCESS_VAULT_MAILBOX_H

#include <privcall/detail/routine.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pc_delivery {
    size_t count;
    int fds[PRIVCALL_MAX_ARGUMENTS];
};

/* False if no message waits. One that is not of this `size` counts as having no descriptors. */
bool pc_delivery_receive(int fd, void *body, size_t size, struct pc_delivery *delivery);
void pc_delivery_discard(struct pc_delivery *delivery);

/* Gives the slot's latest delivery if it has exactly `count` descriptors. Otherwise -1. */
int pc_mailbox_take(uint32_t slot, int *fds, size_t count);

/* In a copy: closes what was delivered to its source. */
void pc_mailbox_forget(void);

#endif
