/* The few calls that Linux makes: the console and power of SBI 0.1, and one call of our own. */
#include "board.h"
#include "firmware.h"

#define SBI_PUT_CHARACTER 1
#define SBI_GET_CHARACTER 2
#define SBI_SHUT_DOWN     8

#define SBI_NO_INPUT      (-1)
#define SBI_NOT_SUPPORTED (-2)
#define SBI_BAD_ARGUMENT  (-3)
#define SBI_DENIED        (-4)

/* Linux patches its code while it boots, so it has to say when that is over. */
static int64_t lock_code(uint64_t end)
{
    static bool is_locked;

    if (is_locked)
        return SBI_DENIED;
    if (end <= SUPERVISOR_CODE || end > BOARD_RAM_LIMIT || end % 4 != 0)
        return SBI_BAD_ARGUMENT;
    protect_linux_code(end);
    is_locked = true;
    return 0;
}

int64_t serve_call(uint64_t number, uint64_t argument)
{
    switch (number) {
    case SBI_PUT_CHARACTER:
        console_put((char)argument);
        return 0;
    case SBI_GET_CHARACTER:
        return console_has_input() ? (uint8_t)console_read() : SBI_NO_INPUT;
    case SBI_SHUT_DOWN:
        power_off(0);
    case SBI_LOCK_CODE:
        return lock_code(argument);
    default:
        return SBI_NOT_SUPPORTED;
    }
}
