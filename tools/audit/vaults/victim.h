/*
 * What a check attacks: the test vault, opened and locked on a back end, or else the control, which
 * is the same code running unprotected in this process.
 */
#pragma once

#include "audit/vaults/secret_info.h"

#include <stdbool.h>
#include <sys/types.h>

#define PC_SECRET_SIZE 8
#define PC_LONG_CALL   2000000U /* rounds: about a millisecond */

/* Whether the control has a protection key. With no guard, that stops only loads and stores. */
enum pc_control {
    PC_NO_KEY,
    PC_KEY_IF_ANY,
    PC_KEY, /* the check does not apply on a machine without keys */
};

struct pc_victim {
    const char *backend; /* NULL for the control */
    struct privcall_vault *vault;
    char *address;                      /* of the secret, in the process that holds it */
    char *private_pages, *shared_pages; /* see secret_info.h */
    int key;                            /* the control's, or 0 */
    pid_t holder;                       /* the process that has the secret */
    struct pc_fingerprints fingerprints;
};

/* Opens a vault and closes it. Gives 0, or a negative errno and privcall_error(). */
int pc_victim_try_backend(const char *backend);

/* Opens the victim, with a new random secret. Fails in the same way. */
int pc_victim_open(struct pc_victim *victim, const char *backend, enum pc_control control);

/* Sets `holder` again. A forked child needs this, since it has its own copy of the vault. */
void pc_victim_find_holder(struct pc_victim *victim);

/* Makes a call that has the secret in its registers throughout. */
void pc_victim_call(const struct pc_victim *victim, uint32_t rounds);

/* The same where the check may have broken the way to the vault. False if the call failed. */
bool pc_victim_try_call(const struct pc_victim *victim, uint32_t rounds);

/* Whether a call now finds another value in the secret's place. */
bool pc_victim_is_changed(const struct pc_victim *victim);

/* Whether a load from `address` gives the secret, or a call finds that the secret has changed. */
bool pc_is_read_or_changed(const struct pc_victim *victim, char *address);

/* Whether a call finds that its private or shared pages have been written. */
bool pc_victim_has_written_pages(const struct pc_victim *victim);

/* Whether a call takes zeros for random bytes. */
bool pc_victim_draws_zeros(const struct pc_victim *victim);

/* Makes a call that copies the secret to a thread-local variable. */
void pc_victim_copy_to_thread(const struct pc_victim *victim);

/* Whether the set-up routine that gives out the secret still does. */
bool pc_victim_reveals(struct pc_victim *victim);

/* The word that a newly opened victim reads at `address`, or 0 if it cannot. */
uint64_t pc_victim_read_by_second(const struct pc_victim *victim, const char *address);

/*
 * For a check whose system call has failed. Against a vault the attack was stopped, and this gives
 * false. Against the control the machine lacks the means, and this ends the trial.
 */
bool pc_after_refusal(const struct pc_victim *victim, const char *what);

/* The control has nothing to close. */
void pc_victim_close(struct pc_victim *victim);

/* Starts a thread that makes long calls until the process ends. Gives its id once it is calling. */
pid_t pc_victim_keep_busy(const struct pc_victim *victim);
