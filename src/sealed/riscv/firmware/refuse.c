/* How the firmware stops when it cannot protect the keys. */
#include "board.h"
#include "firmware.h"

#define EXIT_REFUSED 2

const char *unmet_need;

void refuse(const char *reason)
{
    console_write("firmware: ");
    console_write(reason);
    console_write("\n");
    power_off(EXIT_REFUSED);
}
