/* What C lacks. MIN, MAX and roundup are in <sys/param.h>. */
#pragma once

#define PC_COUNT(array) (sizeof(array) / sizeof(array)[0])

#define PC_LIKELY(condition)   __builtin_expect(!!(condition), 1)
#define PC_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
