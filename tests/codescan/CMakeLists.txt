set(find "${PROJECT_SOURCE_DIR}/src/codescan/find.c")

add_executable(scan-find find.c "${find}")
add_executable(scan-find-sse2 find.c "${find}")
target_compile_definitions(scan-find-sse2 PRIVATE PC_FIND_SSE2_ONLY)
foreach(program scan-find scan-find-sse2)
  target_link_libraries(${program} PRIVATE test-harness Zydis)
endforeach()
