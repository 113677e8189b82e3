/* The work behind a call: the same code in the vault and in each baseline. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define PC_MAX_PAYLOAD  (1U << 20)
#define PC_PAYLOAD_BYTE 0x5a
#define PC_PASSWORD     "correct horse battery staple"

struct pc_password {
    size_t len;
    char text[128];
};

/* Shows that a payload came whole, without adding a pass over it to what is measured. */
static inline int64_t pc_expected_answer(const char *payload, size_t size)
{
    return size == 0 ? 0 : (int64_t)size + payload[size - 1];
}

static inline int64_t pc_password_matches(const struct pc_password *password, const char *guess,
                                          size_t len)
{
    int difference = 0;

    if (len != password->len)
        return 0;
    for (size_t i = 0; i < len; i++)
        difference |= password->text[i] ^ guess[i];
    return difference == 0;
}
