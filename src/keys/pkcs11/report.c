/* Writes one line for each problem. */
#include "keys/pkcs11/report.h"

#include "base/macros.h"
#include "base/text.h"
#include "base/write_signals.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#define QUIET_SECONDS 60

static bool uses_syslog;

void pc_report_to_syslog(bool to_syslog)
{
    uses_syslog = to_syslog;
}

static bool is_repeated(const char *line)
{
    static struct {
        uint64_t hash;
        time_t time;
    } recent[251];
    struct timespec now;
    uint64_t hash = 0;

    for (const char *at = line; *at != '\0'; at++)
        hash = hash * 131 + (unsigned char)*at;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    size_t place = hash % PC_COUNT(recent);
    if (recent[place].hash == hash && now.tv_sec - recent[place].time < QUIET_SECONDS)
        return true;
    recent[place].hash = hash;
    recent[place].time = now.tv_sec;
    return false;
}

static void report(const char *path, const char *problem, const char *detail)
{
    char *line;
    int size = asprintf(&line, "privcall-pkcs11: %s: %s%s%s\n", path, problem,
                        detail[0] != '\0' ? ": " : "", detail);

    if (size < 0)
        return;
    pc_replace_controls(line)[size - 1] = '\n';
    if (!is_repeated(line)) {
        if (uses_syslog)
            syslog(LOG_AUTHPRIV | LOG_WARNING, "%s", line);
        if (!uses_syslog || isatty(STDERR_FILENO))
            pc_write_to_standard_error(line);
    }
    free(line);
}

void pc_report_problem(const char *path, const char *problem)
{
    report(path, problem, "");
}

void pc_report_failure(const char *path, const struct pc_failure *failure)
{
    report(path, pc_reason_texts[failure->reason], failure->detail);
}
