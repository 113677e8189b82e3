/* This process's mappings. */
#ifndef PC_AUDIT_MAPS_H
#define PC_AUDIT_MAPS_H

#include "audit/subject.h"

struct pc_mapping {
    unsigned char *start;
    size_t size;
    bool is_code;     /* readable and executable */
    const char *name; /* or "" */
};

/* Stops at the first for which `visit` gives true. The list is read whole before the first. */
bool pc_any_mapping(const struct pc_subject *subject,
                    bool (*visit)(const struct pc_subject *, const struct pc_mapping *));

#endif
