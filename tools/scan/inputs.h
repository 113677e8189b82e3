/* Scans files, folders and processes. */
#pragma once

#include "scan/report.h"

#include <sys/types.h>

/* Follows `path` if it is a symbolic link, but no link below it. */
void pc_scan_path(struct pc_scan_report *report, const char *path);

/* Scans its executable memory, without stopping it. */
void pc_scan_process(struct pc_scan_report *report, int pid);

struct pc_file_view {
    const unsigned char *bytes;
    size_t size;
    ino_t inode;
};

/*
 * Fails with a message for privcall_error(); with -ENOEXEC if the file plainly holds no code. It
 * opens only a regular file, since opening a device may act on it.
 */
int pc_map_file(struct pc_file_view *file, const char *path);
void pc_unmap_file(struct pc_file_view *file);
