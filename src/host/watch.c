#include "host/watch.h"

#include "base/deadline.h"
#include "base/futex.h"

static bool (*_Atomic watcher)(void);

void pc_watch_waits(bool (*keeps_waiting)(void))
{
    watcher = keeps_waiting;
}

bool pc_watched_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t until_ns)
{
    bool (*keeps_waiting)(void) = watcher;

    if (keeps_waiting == NULL) {
        pc_futex_wait(word, expected, until_ns);
        return true;
    }
    uint64_t look_ns = pc_now_ns() + (uint64_t)PC_WATCH_PERIOD_MS * PC_NS_PER_MS;
    pc_futex_wait(word, expected, until_ns != 0 && until_ns < look_ns ? until_ns : look_ns);
    return pc_now_ns() < look_ns || keeps_waiting();
}
