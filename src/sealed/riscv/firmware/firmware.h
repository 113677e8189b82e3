/* Machine mode. It takes registers from the supervisor, and never follows a pointer. */
#pragma once

#include "isa.h"
#include "qarma.h"

#define STATUS_MPP            0x1800
#define STATUS_MPP_SUPERVISOR 0x0800

#define CAUSE_SUPERVISOR_CALL 9
#define COUNTER_TIME          0x2

#define REGISTER_A0 10
#define REGISTER_A7 17

extern struct qarma_key keys[KEY_COUNT];

/* Says what the firmware is about to need, and so why it stops if that traps. */
extern const char *unmet_need;

/* Stops the machine, with the reason, when the firmware cannot protect the keys. */
_Noreturn void refuse(const char *reason);

void draw_keys(void);

void confine_small_kernel(void);
void confine_linux(void);
void protect_linux_code(uint64_t end);

/* Takes a7 and a0 of Linux's `ecall`, and gives the new a0. */
int64_t serve_call(uint64_t number, uint64_t argument);

/* Called from entry.S. The supervisor finds the result of boot() in a1. */
uint64_t boot(uint64_t device_tree);
void handle_trap(uint64_t registers[32]);
