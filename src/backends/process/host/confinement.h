/* What confines the program, and so its helpers too: seccomp filters, gVisor or SELinux. */
#pragma once

#include "backends/process/host/filter_trial.h"

#include <sys/types.h>

struct pc_confinement {
    struct pc_forbidden_calls forbidden;
    bool is_root;
    bool is_privileged;  /* root, set-uid, set-gid, or with a capability */
    bool reads_any_file; /* through a capability */
    gid_t effective_group;
};

/* What the probe found, for the open that follows it under the registry's lock. */
extern struct pc_confinement pc_confinement;

/* The back end's probe. */
int pc_confinement_probe(void);

/* Whether any probe has met a seccomp filter. This needs no lock. */
bool pc_has_met_filter(void);

/* Gives `err`. If SELinux may be its cause, adds that to the message. */
int pc_explain_denial(int err);
