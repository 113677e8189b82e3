/* What /proc says about a process. Each result is valid until the function's next call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct mapping {
    unsigned char *start;
    size_t size;
    size_t resident_kib;
    char access[5]; /* as in "rw-p" */
    bool is_locked;
    char name[128];
};

const char *proc_path(pid_t pid, const char *name);

/* Empty once the process is gone. */
const char *proc_text(pid_t pid, const char *name);

/* The value of a line of the status file. */
const char *status_of(pid_t pid, const char *field);

/* Ends with a mapping of size 0. */
const struct mapping *mappings_of(pid_t pid);

size_t count_entries(const char *folder);
