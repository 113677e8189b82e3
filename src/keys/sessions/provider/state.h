/* Tells `privcall status` whether this process's session keys are in a vault. */
#pragma once

/* The provider is loaded. This comes before the others. */
void pc_state_note_loaded(void);
/* The vault has started, on the back end that privcall_backend() names. */
void pc_state_note_started(const char *backend);
/* The vault cannot start, or is lost, so handshakes are refused. */
void pc_state_note_refusal(const char *cause);
/* The vault has made a shared secret. That ends a refusal. */
void pc_state_note_exchange(void);
