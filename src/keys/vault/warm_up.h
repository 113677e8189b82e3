/*
 * libcrypto builds its tables of algorithms on first use. Doing that once, before the lock, spares
 * every copy of the vault the work: a server may fork for each connection, and sign once.
 */
#pragma once

/* A failure here costs only time later. */
void pc_warm_up(void);
