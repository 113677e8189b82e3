/* The helper's end of the connection in abi/process.h: the channel, the socket and the lock. */
#pragma once

#include "abi/process.h"

#include <stdbool.h>
#include <stddef.h>

/* The program can write all of this at any moment. NULL until the helper is connected. */
extern struct pc_channel *pc_channel;

/* What its windows have beyond PC_WINDOW_SIZE. The vault's own routines decide that. */
size_t pc_connection_window_extra(void);

/* As mmap(), for a memfd from the program that must have this size. */
void *pc_connection_map_shared(int fd, size_t size);

/* Each takes over its descriptor, and gives 0 or an errno. */
int pc_connection_map_channel(int fd);
int pc_connection_open_socket(int fd);
int pc_connection_open_liveness_lock(int fd);

/* Starts a thread that ends the helper when the program is gone. Gives 0 or an errno. */
int pc_connection_watch_liveness_lock(void);
bool pc_connection_is_watching(void);
bool pc_connection_program_is_gone(void);

/* On the first thread: has the kernel wake the slot's caller when the helper ends. */
void pc_connection_register_reply_futex(uint32_t slot);

/* Publishes the reply that stands in the slot's frame, and leaves the slot in `state`. */
void pc_slot_reply(struct pc_slot *slot, enum pc_slot_state state);
