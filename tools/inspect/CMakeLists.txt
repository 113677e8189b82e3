add_library(tools-inspect STATIC command.c report.c search.c)
target_link_libraries(tools-inspect PRIVATE tools-common privcall-base privcall-abi)
