/* A key or a secret in an environment variable. */
#pragma once

#include "keys/client/failure.h"

/* Gives a descriptor of a copy of the value, or else a negative errno. The caller has a hold. */
int pc_variable_open(const char *name, struct pc_failure *failure);

/* Zeroes the value where it stands, which /proc/PID/environ shows too, and unsets the variable. */
void pc_variable_wipe(const char *name);
