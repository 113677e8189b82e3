/* What the checks know about the CPU. Each folder defines the same names, and x86_64/ explains
 * them. */
#pragma once

#include "cpu/cpu.h"

#if PC_CPU_IS_X86
#include "audit/x86_64/cpu.h"
#else
#include "audit/aarch64/cpu.h"
#endif
