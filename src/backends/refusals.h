/* Names the system calls that a back end refuses to a vault. It runs in the vault. */
#pragma once

/* Only a name from the table below leaves the vault. A signal handler may call this. */
void pc_note_refused_system_call(long number, long first_argument);

/* By number, each with a NUL after it. A number that no call has gets an empty name. */
extern const char pc_system_call_names[];
extern const long pc_system_call_count;
