/* Scans the executable memory of a running process, without stopping it. */
#pragma once

#include "scan/report.h"

void pc_scan_process(struct pc_scan_report *report, int pid);
