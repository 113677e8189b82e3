/* A program that never loads our configuration would make its connections with plain keys. */
#pragma once

/* Exits with the cause if the command's files show that its session keys cannot be protected. */
void pc_require_protectable(char *const *command);
