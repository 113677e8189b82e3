/* Reads a connection's requests, and writes its replies. Any local user can send anything here. */
#pragma once

#include "keys/client/failure.h"
#include "keys/service/clients.h"

/* Returns when the client has gone, was refused, or has broken the protocol. */
void pc_serve_requests(struct pc_client *client);

/* Tells the client the cause, and logs it. This is for one that is not served, and never waits. */
void pc_turn_away(const struct pc_client *client, const struct pc_failure *failure);
