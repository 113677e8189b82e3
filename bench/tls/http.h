/* The load generator's requests to a server on loopback. */
#pragma once

#include "records.h"

#define PC_CONNECTIONS     8
#define PC_TIMEOUT_SECONDS 20

struct pc_target {
    uint16_t port;
    void (*shake_hands)(struct pc_client *client, int fd);
};

/* `version` is 1.2 or 1.3. */
struct pc_target pc_parse_target(const char *port, const char *version);
/* The caller closes the client's `fd`. */
void pc_connect(struct pc_client *client, struct pc_target target);

void pc_send_request(struct pc_client *client, const char *request);
/* Ends the program unless the answer starts with `status`, and has a body of that size. */
void pc_read_answer(struct pc_client *client, const char *status, size_t body_size);
