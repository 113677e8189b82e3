/* Writes the format of abi/image.h. */
#pragma once

#include "build/flavour.h"

uint32_t pc_first_routine_number(const struct pc_built_vault *vault);
void pc_write_image(const struct pc_built_vault *vault, const char *path);
