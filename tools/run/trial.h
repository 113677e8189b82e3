/* Stops `privcall run --session-keys` at its start if the session vault cannot run here. */
#pragma once

/* `config` is our openssl.cnf, whose variables must be set by now. */
void pc_require_session_vault(const char *config);
