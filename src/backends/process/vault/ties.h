/* The helper's ties to its program: the channel, the mailbox and the lifeline of abi/process.h. */
#ifndef PC_PROCESS_VAULT_TIES_H
#define PC_PROCESS_VAULT_TIES_H

#include "abi/process.h"

#include <stdbool.h>
#include <stddef.h>

/* The program can write all of this at any moment. NULL until the helper is tied. */
extern struct pc_channel *pc_channel;

/* As mmap(), for a memfd from the program that must have this size. */
void *pc_ties_map_shared(int fd, size_t size);

/* Each takes over its descriptor, and gives 0 or an errno. */
int pc_ties_map_channel(int fd);
int pc_ties_open_mailbox(int fd);
int pc_ties_open_lifeline(int fd);

/* Has a thread end the helper as soon as the program lets go. Gives 0 or an errno. */
int pc_ties_watch_lifeline(void);
bool pc_ties_is_watching(void);
bool pc_ties_program_has_let_go(void);

/* On the first thread: has the kernel ring the slot's bell when the helper ends. */
void pc_ties_arm_bell(uint32_t slot);

/* Publishes the reply that stands in the slot's frame, and leaves the slot in `state`. */
void pc_slot_reply(struct pc_slot *slot, enum pc_slot_state state);

#endif
