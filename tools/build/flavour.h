/* Compiling and linking a vault for each machine that a back end may run it on. */
#pragma once

#include "abi/image.h"
#include "build/options.h"
#include "build/routines.h"
#include "common/files.h"
#include "common/list.h"

struct pc_built_vault {
    const char *name;
    struct pc_routines routines; /* as in the 64-bit flavour */
    struct {
        enum pc_flavour_kind kind;
        struct pc_contents program;
    } flavours[PC_IMAGE_MAX_FLAVOURS];
    size_t flavour_count;
    bool is_debug_pie;     /* see backends/debug/pie_tls.h */
    struct pc_list inputs; /* every file that the build read */
};

/*
 * Stops the build if the 64-bit flavour fails. If i386 fails it is left out, unless the options ask
 * for ring. A debug build has only its own flavour.
 */
struct pc_built_vault pc_build_flavours(const struct pc_build_options *options);
