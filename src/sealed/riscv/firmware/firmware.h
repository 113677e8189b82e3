/* Machine mode. It takes registers from the supervisor, and never follows a pointer. */
#pragma once

#include "isa.h"
#include "qarma.h"

#define STATUS_MPP            0x1800
#define STATUS_MPP_SUPERVISOR 0x0800

extern struct qarma_key keys[KEY_COUNT];

/* Says what the firmware is about to need, and so why it stops if that traps. */
extern const char *unmet_need;

/* Stops the machine, with the reason, when the firmware cannot protect the keys. */
_Noreturn void refuse(const char *reason);

void draw_keys(void);

/* Called from entry.S. */
void boot(void);
void handle_trap(uint64_t registers[32]);
