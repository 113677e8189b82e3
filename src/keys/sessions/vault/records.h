#pragma once

#include <stdbool.h>

bool pc_records_start(void);
