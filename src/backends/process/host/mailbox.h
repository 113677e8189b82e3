/* How descriptors reach a helper from a program that keeps none open for it. */
#ifndef PC_PROCESS_HOST_MAILBOX_H
#define PC_PROCESS_HOST_MAILBOX_H

#include "backends/process/host/helper.h"

/* Draws the token, and gives the helper's end: a descriptor, or a negative errno with a message. */
int pc_mailbox_create(struct pc_mailbox *mailbox, uint32_t token[PC_TOKEN_WORDS],
                      uint32_t message_size);

struct pc_post {
    const struct pc_mailbox *mailbox;
    const struct pc_instance *helper; /* that must be alive, or NULL */
    const uint32_t *token;
    struct iovec body; /* what follows the token */
    const int *fds;
    size_t fd_count;
};

/* Gives 0 or a negative errno. -ETIMEDOUT and -EOWNERDEAD come without a message. */
int pc_mailbox_post(const struct pc_post *post, struct pc_deadline *deadline);

/* Sends a struct pc_letter. Results as the back end's exchange(). */
int pc_mailbox_send(struct pc_instance *helper, uint32_t slot, const int *fds, size_t count,
                    struct pc_deadline *deadline);

#endif
