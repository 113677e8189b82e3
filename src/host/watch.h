/* Lets libprivcall-sealed, which blocks signals during its calls, look at them during a long wait.
 */
#pragma once

#include "base/export.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define PC_WATCH_PERIOD_MS 100

/*
 * A thread that waits for a helper calls `keeps_waiting` once in each period. If that gives false,
 * the vault is ended, and every call to it fails. Only libprivcall-sealed may use this.
 */
void pc_watch_waits(bool (*keeps_waiting)(void)) PC_EXPORT(watch_waits);

/* As pc_futex_wait(), but it may return early. Gives false if the vault is to be ended. */
bool pc_watched_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t until_ns);
