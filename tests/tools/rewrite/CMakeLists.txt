add_library(rewrite-at-load MODULE at_load.c)
target_link_libraries(rewrite-at-load PRIVATE privcall-codescan privcall-error)
set_target_properties(rewrite-at-load PROPERTIES
                      PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

# At a fixed address, so that two runs put the same return address on the stack.
add_executable(rewrite-run-cases run_cases.c enter_case.S)
target_link_options(rewrite-run-cases PRIVATE -no-pie)

add_executable(rewrite-sanitized)
test_compile_in(rewrite-sanitized privcall-rewrite privcall-codescan privcall-codescan-find)
target_link_libraries(rewrite-sanitized PRIVATE tools-common privcall-sanitized)
