add_library(rewrite-at-load MODULE at_load.c)
target_link_libraries(rewrite-at-load PRIVATE privcall-codescan)
set_target_properties(rewrite-at-load PROPERTIES
                      PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

# At a fixed address, so that two runs put the same return address on the stack.
add_executable(rewrite-run-cases run_cases.c enter_case.S)
target_link_options(rewrite-run-cases PRIVATE -no-pie)

get_target_property(sources privcall-rewrite SOURCES)
list(TRANSFORM sources PREPEND "${PROJECT_SOURCE_DIR}/tools/rewrite/")
add_executable(rewrite-sanitized ${sources})
target_link_libraries(rewrite-sanitized PRIVATE privcall-sanitized)
