add_executable(privcall-cli main.c)
set_target_properties(privcall-cli PROPERTIES OUTPUT_NAME privcall)
target_compile_definitions(privcall-cli PRIVATE PC_VERSION="${PROJECT_VERSION}")
target_link_libraries(privcall-cli PRIVATE tools-build tools-inspect tools-common privcall-cpu-headers
                      privcall-error)
add_dependencies(privcall-cli privcall-debug-runtime privcall-debug-pie privcall-debug-loader)
privcall_install_tool(TARGETS privcall-cli RUNTIME DESTINATION ${PRIVCALL_BINDIR})
