#include "keys/client/wait.h"

#include "keys/client/key.h"

#include <errno.h>

static bool (*is_interrupted)(void);

void pc_keys_set_interrupt_check(bool (*check)(void))
{
    is_interrupted = check;
}

int pc_may_wait(struct pc_deadline *deadline)
{
    if (is_interrupted != NULL && is_interrupted())
        return -EINTR;
    return pc_deadline_passed(deadline) ? -ETIMEDOUT : 0;
}
