/* Pages and addresses. Assembly and code without libc may include this. */
#pragma once

#include "cpu/cpu.h"

#ifndef __ASSEMBLER__
#include <stdint.h>

static inline uintptr_t pc_page_down(uintptr_t address)
{
    return address & ~(uintptr_t)(PC_PAGE_SIZE - 1);
}

static inline uintptr_t pc_page_up(uintptr_t address)
{
    return pc_page_down(address + PC_PAGE_SIZE - 1);
}

static inline void *pc_pointer_to(uintptr_t address)
{
    return (void *)address;
}
#endif
