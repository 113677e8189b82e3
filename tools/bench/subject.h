/* The operations that are timed: calls to the vault, and their baselines. */
#pragma once

#include "vaults/work.h"

#include <privcall/privcall.h>

#include <stdbool.h>

struct pc_subject {
    const char *name;
    /* One operation. Returns what the other side answered, which is checked. */
    int64_t (*run)(const char *payload, size_t size);
    /* Optional, around each turn and not timed. `begin` may pin the caller for the turn. */
    void (*begin)(void);
    void (*end)(void);
    bool always_slow;     /* switches processes, so it never needs timing in batches */
    bool checks_password; /* the payload is PC_PASSWORD, and the answer 1 */
};

/* local.c */
extern const struct pc_subject pc_function, pc_getpid, pc_ioctl, pc_malloc, pc_mprotect,
    pc_password_mprotect;
void pc_prepare_local(void);

/* handoff.c */
extern const struct pc_subject pc_futex, pc_futex_public, pc_spin;
void pc_start_handoff_partners(void);

/* socket.c */
extern const struct pc_subject pc_socket, pc_password_socket;
void pc_start_socket_partner(void);

/* call.c */
extern const struct pc_subject pc_privcall, pc_privcall_public, pc_privcall_small,
    pc_privcall_record, pc_password_privcall;
struct privcall_vault *pc_open_measured_vault(void);
struct privcall_vault *pc_open_pkey_vault(void); /* NULL if it cannot; see privcall_error() */

/* region.c */
extern const struct pc_subject pc_mprotect_region, pc_pkey_region, pc_wrpkru;
bool pc_create_regions(void); /* false if there is none on pkey; see privcall_error() */
void pc_destroy_regions(void);
/* One region on any back end, in place of those. False if it cannot; see privcall_error(). */
bool pc_create_chosen_region(const char *backend);
int64_t pc_run_chosen_region(const char *payload, size_t size);
