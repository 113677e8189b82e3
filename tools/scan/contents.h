/* Scans the bytes of a file: a program, a library, a relocatable object, or an archive of them. */
#pragma once

#include "scan/report.h"

/*
 * Reports findings and damage. Returns false for a foreign file, which only the caller can judge;
 * privcall_error() then says what it is.
 */
bool pc_scan_contents(struct pc_scan_report *report, const char *path, const unsigned char *bytes,
                      size_t size);
