privcall_add_command(scan contents.c files.c main.c process.c report.c search.c symbols.c)
target_link_libraries(privcall-scan PRIVATE tools-common privcall-base privcall-error privcall-codescan
                      PkgConfig::LIBELF)
