#pragma once

#include <signal.h>

/* What the kernel says of the XSAVE area in a frame. */
static inline struct _fpx_sw_bytes *pc_xsave_description(const ucontext_t *context)
{
    return (struct _fpx_sw_bytes *)(context->uc_mcontext.fpregs + 1) - 1;
}
