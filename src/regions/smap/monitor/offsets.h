/* What the assembly shares with C. */
#pragma once

#define PC_SMAP_THREAD_HAS_SIGNAL 0x30

/* Not an errno: the call was not made, because a signal must be delivered first. */
#define PC_SMAP_RESTART (-512)
