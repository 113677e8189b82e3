/* The command line of `privcall build`. */
#pragma once

#include "common/list.h"

struct pc_build_options {
    const char *name;
    const char *header_path;
    const char *object_path;
    const char *package_path; /* the folder for the bindings */
    const char *depfile_path; /* or NULL */
    bool is_debug;
    bool needs_ring;
    struct pc_list bindings; /* the names of languages, each once */
    struct pc_list sources;
    struct pc_list libraries; /* archives and objects given by path; also in link_flags */
    struct pc_list packages;  /* by their names for pkg-config */
    struct pc_list compile_flags;
    struct pc_list link_flags;
};

/* Exits after --help or a mistake. */
struct pc_build_options pc_parse_build_options(int argc, char **argv);
