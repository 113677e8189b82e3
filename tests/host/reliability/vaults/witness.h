#pragma once

#include <privcall/vault.h>

/* Each adds what has arrived to a CRC-32. */
uint32_t see_bytes(uint32_t crc, const char *data, size_t len);
uint32_t see_integer(uint32_t crc, uint64_t value);

/* What the last call of `plan` asked for. The content depends on all that has arrived. */
void put_planned(struct privcall_sink *sink, unsigned index, uint32_t crc);
int64_t planned_result(uint32_t crc);
