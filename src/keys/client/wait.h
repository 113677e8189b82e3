/* When a wait for the key service has to end. */
#pragma once

#include "base/deadline.h"

/* Gives 0, -ETIMEDOUT or -EINTR. It may run the program's code, so the caller holds no lock. */
int pc_may_wait(struct pc_deadline *deadline);
