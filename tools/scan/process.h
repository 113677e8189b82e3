/* Scans the executable memory of a running process, without stopping it. */
#ifndef PC_SCAN_PROCESS_H
#define PC_SCAN_PROCESS_H

#include "scan/report.h"

void pc_scan_process(struct pc_scan_report *report, int pid);

#endif
