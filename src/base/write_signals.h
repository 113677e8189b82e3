/* Where a vault's write runs on the caller's thread, the signal for a failed one must not arrive.
 */
#ifndef PC_BASE_WRITE_SIGNALS_H
#define PC_BASE_WRITE_SIGNALS_H

#include <signal.h>

struct pc_hush {
    sigset_t blocked;
    sigset_t unwanted; /* SIGPIPE and SIGXFSZ, unless the program had one waiting */
};

void pc_hush_begin(struct pc_hush *hush);
void pc_hush_end(const struct pc_hush *hush);

#endif
