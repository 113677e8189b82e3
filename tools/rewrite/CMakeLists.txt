add_executable(privcall-rewrite main.c files.c image.c segments.c ../../cli/json.c)
target_link_libraries(privcall-rewrite PRIVATE privcall-codescan)
set_target_properties(privcall-rewrite PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/privcall")
install(TARGETS privcall-rewrite RUNTIME DESTINATION lib/privcall)
