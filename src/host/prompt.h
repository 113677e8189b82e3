/* Turns a terminal's echo off while a secret is typed, and on again however that ends. */
#pragma once

#include <stdbool.h>

/* Gives 1, 0 if the file is no terminal, or a negative errno. A process has one prompt at a time.
 */
int pc_prompt_begin(int fd);

/*
 * Before each read, and often during a wait. Waits for the foreground, as a read would, and turns
 * the echo off. Gives 0, or a negative errno with no message: -EINTR after a signal that asks the
 * program to end.
 */
int pc_prompt_keep_up(void);

/* What has been typed of an incomplete line is dropped, or the shell would get it. */
void pc_prompt_end(bool is_complete);
