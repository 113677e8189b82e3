/*
 * TLS's groups, under algorithm names of our own, so that none of the program's other keys is ours.
 * libssl takes a group from the first provider that has it. montgomery.h has the two exceptions.
 */
#pragma once

#include "keys/sessions/protocol.h"
#include "keys/sessions/provider/provider.h"

#define PC_OWN_NAME(name) "privcall-" name
#define PC_EXCHANGE_NAME  PC_OWN_NAME("exchange")

/* A group alone, a peer's share, or our share with its private key. */
struct pc_ephemeral {
    uint8_t group;
    size_t share_size;
    size_t wrapped_size;
    unsigned char share[PC_SHARE_MAX];
    unsigned char wrapped[PC_EPHEMERAL_MAX];
};

extern const OSSL_DISPATCH pc_ephemeral_manager[];
extern const OSSL_DISPATCH pc_ephemeral_exchange[];
extern const OSSL_ALGORITHM pc_ephemeral_kems[];

/* The "TLS-GROUP" capability, for the groups that the open vault has. */
int pc_groups_offer(OSSL_CALLBACK *callback, void *argument);
/* Gives the place in pc_groups of the group that these name as ours, or PC_GROUP_COUNT. */
size_t pc_groups_find(const OSSL_PARAM *params);
/* Whether the open vault has the group with this number in TLS. */
bool pc_groups_have(unsigned id);

/*
 * libssl shows nobody which provider it took a group from, but it shows the group's strength. So
 * ours claim one bit more than the usual, even number, which changes no security level.
 */
static inline bool pc_is_our_strength(int bits)
{
    return bits % 2 == 1;
}
