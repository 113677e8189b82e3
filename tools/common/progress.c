/* Draws and erases the line of progress. */
#include "common/progress.h"

#include "base/text.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* A job in the background would write over the prompt. */
static bool is_wanted(void)
{
    const char *terminal = getenv("TERM");
    pid_t foreground = tcgetpgrp(STDERR_FILENO);

    return isatty(STDERR_FILENO) && (foreground < 0 || foreground == getpgrp()) &&
           (terminal == NULL || strcmp(terminal, "dumb") != 0);
}

/* The line is cut to fit, since one that wrapped could not be erased. */
void pc_progress(size_t step, size_t step_count, const char *what)
{
    struct winsize window = {0};
    char line[80];
    size_t room = sizeof line;

    if (!is_wanted())
        return;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 && window.ws_col < room)
        room = window.ws_col;
    (void)snprintf(line, room, "%s: [%zu/%zu] %s ", program_invocation_short_name, step, step_count,
                   what);
    fprintf(stderr, "\r%s\033[K", pc_replace_controls(line));
}

void pc_progress_erase(void)
{
    if (is_wanted())
        fputs("\r\033[K", stderr);
}
