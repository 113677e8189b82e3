/* The ring back end's host half. Functions that return int do so as in host/backend.h. */
#pragma once

#include "backends/ring/host/gate.h"
#include "host/backend.h"

struct pc_instance {
    uint32_t id;         /* the module's */
    uint32_t timeout_ms; /* for commands */
    bool is_starting;    /* lane 0 has yet to finish starting or copying the vault */
};

static inline unsigned char *pc_ring_lane_address(const struct pc_instance *instance, uint32_t lane)
{
    return (unsigned char *)(PC_RING_SLOTS_START + (uintptr_t)lane * PC_RING_LANE_SIZE +
                             (uintptr_t)PC_RING_SLOT_OF(instance->id) * PC_RING_SLOT_SIZE);
}

/* gate.S, and what it calls in step.c */
struct pc_ring_empty_call;
pc_call_function pc_ring_call_integers;
int pc_ring_wake_waiters(struct privcall_vault *vault);
int pc_ring_continue_empty_call(const struct pc_ring_empty_call *call, uint32_t outcome,
                                int64_t value);

/* area.c. The area stays mapped while anything holds it. */
int pc_ring_probe(void);
int pc_ring_hold_area(void);
void pc_ring_release_area(void);
int pc_ring_fail_request(long error);

/* program.c */
int pc_ring_describe(const void *bytes, size_t size, struct pc_ring_program *program);

/* step.c */
void pc_ring_set_up_lane(struct pc_instance *instance, struct pc_lane *lane, uint32_t number);
int pc_ring_exchange(struct pc_instance *instance, struct pc_lane *lane,
                     struct pc_deadline *deadline);
int pc_ring_attach_files(struct pc_instance *instance, struct pc_lane *lane, const int *fds,
                         size_t count, struct pc_deadline *deadline);
void pc_ring_reset_after_fork(void); /* resets the lock, if this is a new process */

/* Runs a PC_COMMAND_ on lane 0, and gives its result or a negative errno. */
long pc_ring_command(struct pc_instance *instance, uint32_t command, uint32_t timeout_ms);
