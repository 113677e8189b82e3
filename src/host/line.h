/*
 * The program's part in a privcall_line: it waits for the bytes, and the vault reads them. So the
 * wait obeys the caller's signals and job control, which the vault may know nothing of.
 */
#pragma once

#include "base/deadline.h"
#include "host/lanes.h"

/* One call's waits. */
struct pc_line {
    const struct pc_lanes *lanes;
    int fd; /* of the last wait, or -1 */
    bool has_prompt;
};

/* Refuses a file from which no line could come whole. */
int pc_line_check(int fd);

/*
 * Gives how many bytes the vault can read without waiting, or a negative errno. While the lanes are
 * paused it may give 0: the vault may be dead, which only a step shows.
 */
int pc_line_await(struct pc_line *line, int fd, struct pc_deadline *deadline);

/* Must follow the last wait. */
void pc_line_finish(struct pc_line *line, bool is_complete);
