/*
 * privcall, program side: open a vault, call its routines, close it.
 *
 * A function that returns int gives 0 or a negative errno; privcall_error() has the cause in
 * words. Any thread may call, but not from a signal handler.
 */
#ifndef PRIVCALL_PRIVCALL_H
#define PRIVCALL_PRIVCALL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PRIVCALL_MUST_CHECK __attribute__((warn_unused_result))

struct privcall_vault;
struct privcall_image; /* NAME_image, in the object that `privcall build` writes */

#define PRIVCALL_ACCEPT_SWAP      0x1U  /* go on where secret pages cannot be kept out of swap */
#define PRIVCALL_ACCEPT_CODE_GAPS 0x2U  /* allow a back end that an intruder's code can get past */
#define PRIVCALL_RESTART          0x4U  /* replace a dead vault with its state at privcall_lock() */
#define PRIVCALL_NO_FORK          0x8U  /* children get no vault */
#define PRIVCALL_STATELESS        0x10U /* restart, and any copy of the locked vault will do */

/* A field left at zero is taken from the environment, except in a set-uid program. */
struct privcall_options {
    size_t size;          /* sizeof(struct privcall_options) */
    const char *backends; /* names in order of preference, with commas; PRIVCALL_BACKEND */
    uint32_t timeout_ms;  /* the longest that a call may take; PRIVCALL_TIMEOUT_MS */
    uint32_t flags;       /* the flags above; PRIVCALL_ACCEPT adds to them */
};

/* `options` may be NULL. On failure *vault is NULL. */
PRIVCALL_MUST_CHECK int privcall_open(struct privcall_vault **vault,
                                      const struct privcall_image *image,
                                      const struct privcall_options *options);

/* Refuses set-up routines from now on. There is no way back. */
PRIVCALL_MUST_CHECK int privcall_lock(struct privcall_vault *vault);

/* How often the vault has been restarted, and so has lost what came after its last checkpoint. */
uint32_t privcall_restarts(const struct privcall_vault *vault);

/*
 * With PRIVCALL_RESTART: makes the present state the one that a restart goes back to. `restarts` is
 * the count from before the change that is to be kept; if it has risen since, this gives -ESTALE.
 * A stateless vault has nothing to keep, and only gets a standby if it has lost its own.
 */
PRIVCALL_MUST_CHECK int privcall_checkpoint(struct privcall_vault *vault, uint32_t restarts);

/* Waits for calls in flight, runs the vault's atexit handlers and wipes it. NULL is ignored. */
void privcall_close(struct privcall_vault *vault);

/* The name of the back end that runs the vault. */
const char *privcall_backend(const struct privcall_vault *vault);

/* This thread's last failure, or "" if it has had none. Valid until its next failure. */
const char *privcall_error(void);

/*
 * What the stubs and privcall() expand to. `words` holds the stub's arguments in order, each
 * widened to 64 bits. A non-NULL `image` must be the one that the vault was opened from.
 */
PRIVCALL_MUST_CHECK int privcall_invoke(struct privcall_vault *vault, int64_t *result,
                                        uint32_t number, const uint64_t *words, size_t word_count,
                                        const struct privcall_image *image);

#ifdef __cplusplus
}
#endif

/* privcall(vault, &result, NR, ...): a call by number, with the stub's arguments but no types. */
#include <privcall/detail/raw_call.h>

#endif
