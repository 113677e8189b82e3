pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET libelf)

add_executable(privcall-scan contents.c files.c landmarks.c main.c place.c process.c report.c
               search.c space.c ../../cli/json.c)
target_link_libraries(privcall-scan PRIVATE privcall-codescan PkgConfig::LIBELF)
set_target_properties(privcall-scan PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/privcall")
install(TARGETS privcall-scan RUNTIME DESTINATION lib/privcall)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory("${PROJECT_SOURCE_DIR}/bench/scan" bench)
endif()
