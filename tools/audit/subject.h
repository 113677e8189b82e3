/* What a check is aimed at: the specimen in a locked vault, or the same code with no protection. */
#ifndef PC_AUDIT_SUBJECT_H
#define PC_AUDIT_SUBJECT_H

#include "audit/fingerprint.h"
#include "audit/places.h"

#include <stdbool.h>
#include <sys/types.h>

#define PC_SECRET_SIZE 8
#define PC_LONG_HOLD   2000000U /* rounds: about a millisecond */

/* What the control's secret lies under. A key alone, with no guard, stops only loads and stores. */
enum pc_control {
    PC_NO_KEY,
    PC_KEY_IF_ANY,
    PC_KEY, /* the check does not apply on a machine without keys */
};

struct pc_subject {
    const char *backend; /* NULL for the control */
    struct privcall_vault *vault;
    char *address;         /* of the secret, in the process that holds it */
    char *blank, *witness; /* see places.h */
    int key;               /* the control's, or 0 */
    pid_t holder;
    struct pc_fingerprints fingerprints;
};

/* Opens a vault and closes it. Gives 0, or a negative errno and privcall_error(). */
int pc_subject_try_backend(const char *backend);

/* Plants a new secret. Fails in the same way. */
int pc_subject_open(struct pc_subject *subject, const char *backend, enum pc_control control);

/* In a forked child, which has a holder of its own. */
void pc_subject_find_holder(struct pc_subject *subject);

/* Makes a call that has the secret in its registers throughout. */
void pc_subject_hold(const struct pc_subject *subject, uint32_t rounds);

/* The same where the check may have broken the way to the vault. False if the call failed. */
bool pc_subject_try_hold(const struct pc_subject *subject, uint32_t rounds);

/* Whether a call now finds another value in the secret's place. */
bool pc_subject_is_changed(const struct pc_subject *subject);

/* Whether a call finds that the blank pages or the witness have been written. */
bool pc_subject_is_marked(const struct pc_subject *subject);

/* Whether a call takes zeros for random bytes. */
bool pc_subject_is_fooled(const struct pc_subject *subject);

/* Makes a call that copies the secret to a thread-local variable. */
void pc_subject_keep_in_thread(const struct pc_subject *subject);

/* Whether the set-up routine that gives out the secret still does. */
bool pc_subject_reveals(const struct pc_subject *subject);

/* The word that a newly opened subject reads at `address`, or 0 if it cannot. */
uint64_t pc_subject_read_by_second(const struct pc_subject *subject, const char *address);

/* The control has nothing to close. */
void pc_subject_close(struct pc_subject *subject);

/* Starts a thread that makes long calls until the process ends. Gives its id once it is calling. */
pid_t pc_subject_keep_busy(const struct pc_subject *subject);

#endif
