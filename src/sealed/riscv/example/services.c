/* What the kernel protects. It is ordinary C: the plug-in adds the instructions. */
#include "kernel.h"

#define SPECK_ROUNDS 32

static const char *read_file(void)
{
    return "read";
}

static const char *erase_file(void)
{
    return "erased";
}

struct security security = {.enforcing = true};
struct file_operations file_operations = {.read = read_file, .erase = erase_file};
struct keyring keyring;

void log_in(uint32_t user)
{
    current()->credentials.uid = user;
    current()->credentials.gid = user;
}

static bool may_erase(const struct credentials *credentials)
{
    return !security.enforcing || credentials->uid == ROOT;
}

const char *request_read(void)
{
    return file_operations.read();
}

const char *request_erase(void)
{
    return may_erase(&current()->credentials) ? file_operations.erase() : "refused";
}

/* The key goes from the console to its fields through registers, with no buffer. */
bool read_key(void)
{
    uint64_t high = 0, low = 0;
    for (unsigned i = 0; i < 32; i++) {
        int digit = hex_digit(console_read());
        if (digit < 0)
            return false;
        high = high << 4 | low >> 60;
        low = low << 4 | (unsigned)digit;
    }
    keyring.high = high;
    keyring.low = low;
    return true;
}

#define SPECK_ROUND(x, y, key)                                                                     \
    ((x) = (__builtin_rotateright64(x, 8) + (y)) ^ (key), (y) = __builtin_rotateleft64(y, 3) ^ (x))

/* A CBC-MAC of zero blocks. Speck128 stands in for a real cipher because it fits in registers. */
struct tag sign(uint64_t blocks)
{
    uint64_t key_high = keyring.high, key_low = keyring.low, x = 0, y = 0;
    while (blocks--) {
        uint64_t schedule = key_high, round_key = key_low;
        for (uint64_t round = 0; round < SPECK_ROUNDS; round++) {
            SPECK_ROUND(x, y, round_key);
            SPECK_ROUND(schedule, round_key, round);
        }
    }
    return (struct tag){x, y};
}
