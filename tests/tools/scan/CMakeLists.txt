add_executable(scan-target target.c)
