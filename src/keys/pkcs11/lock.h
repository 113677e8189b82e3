/*
 * One lock guards all of the module, and its use of libcrypto. Only a key's signing, decrypting
 * and deriving happen outside it, so those run side by side.
 */
#pragma once

#include "keys/pkcs11/standard.h"

#include <stdbool.h>

enum pc_module_state {
    PC_MODULE_OFF,
    PC_MODULE_ON,
    PC_MODULE_INHERITED, /* on, in a child that has not called C_Initialize */
};

/* Takes the lock, whatever the state, which the caller may then change. */
enum pc_module_state *pc_module_lock(void);
/* Takes the lock only if it gives CKR_OK. */
CK_RV pc_module_enter(void);
/* Gives up the lock, and passes `result` on. */
CK_RV pc_module_leave(CK_RV result);

/* Gives up the lock, but keeps every key from being freed until pc_module_end_key_use(). */
int pc_module_begin_key_use(void);
/* Takes what pc_module_begin_key_use() gave. */
void pc_module_end_key_use(int own_state);
/* Waits, with the lock held, until no other thread uses a key. */
void pc_module_wait_for_keys(void);
