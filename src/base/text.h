/* Text from outside, on its way to a terminal or a log. */
#pragma once

#include <stdbool.h>

/* Such a character could forge a line of a log, or send a command to a terminal. */
static inline bool pc_is_control(char character)
{
    return (unsigned char)character < ' ' || character == '\x7f';
}

/* Puts a question mark in place of each control character, and returns `text`. */
static inline char *pc_replace_controls(char *text)
{
    for (char *at = text; *at != '\0'; at++)
        if (pc_is_control(*at))
            *at = '?';
    return text;
}
