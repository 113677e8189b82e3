/* Keeps libssl to what the vault can protect, whatever the program's own settings allow. */
#pragma once

#include <stdbool.h>

/* From now on, each new SSL_CTX gets the policy. */
bool pc_policy_install(void);
