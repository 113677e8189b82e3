/* Takes orders for new copies from any process of a family. See abi/process.h. */
#ifndef PC_PROCESS_VAULT_FAMILY_H
#define PC_PROCESS_VAULT_FAMILY_H

#include "abi/process.h"

#include <stdbool.h>

/* Takes the family's two descriptors from the mailbox. Gives 0 or an errno. */
int pc_family_found(void);

bool pc_family_exists(void);

/* When to look at the orders and the lifeline next, or 0 if there is no family. */
uint64_t pc_family_next_look_ns(void);
bool pc_family_is_time_to_look(void);
void pc_family_look_at_once(void); /* or nearly, while there are spares */
void pc_family_look_soon(void);

/* Each time that there is none, the next look comes later. */
bool pc_family_has_order(void);

/* Gives the order's receipt, or NULL if it was malformed or another copy has taken it. */
struct pc_receipt *pc_family_take_order(int ties[PC_TIE_COUNT]);

/* As a spare: takes an order if one comes soon. False if none does, or there are spares enough. */
bool pc_family_await_order(int ties[PC_TIE_COUNT]);

#endif
