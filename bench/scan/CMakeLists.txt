# For developers, and not installed: `cmake --build build --target bench-scan` builds and runs it.
set(find "${PROJECT_SOURCE_DIR}/src/codescan/find.c")

add_library(privcall-bench-scan-sse2 OBJECT EXCLUDE_FROM_ALL "${find}")
target_compile_definitions(privcall-bench-scan-sse2 PRIVATE PC_FIND_SSE2_ONLY
                           pc_find_next=pc_find_next_sse2 pc_find_is_safe=pc_find_is_safe_sse2
                           pc_find_unsafe=pc_find_unsafe_sse2)

add_executable(privcall-bench-scan main.c ../../tools/bench/samples.c "${find}")
target_link_libraries(privcall-bench-scan PRIVATE privcall-bench-scan-sse2)
set_target_properties(privcall-bench-scan PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench/scan")
if(NOT PRIVCALL_TESTS)
  set_target_properties(privcall-bench-scan PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

add_custom_target(bench-scan privcall-bench-scan USES_TERMINAL)
