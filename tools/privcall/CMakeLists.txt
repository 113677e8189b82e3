pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET libelf)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(privcall-cli ${sources} ../host/image.c ../host/error.c)
set_target_properties(privcall-cli PROPERTIES OUTPUT_NAME privcall)
target_compile_definitions(privcall-cli PRIVATE PC_VERSION="${PROJECT_VERSION}")
target_link_libraries(privcall-cli PRIVATE PkgConfig::LIBELF)
# Without it, a vault's record of its libraries has no hashes.
pkg_check_modules(PRIVCALL_CLI_LIBCRYPTO QUIET IMPORTED_TARGET libcrypto>=3.0.8)
if(PRIVCALL_CLI_LIBCRYPTO_FOUND)
  target_link_libraries(privcall-cli PRIVATE PkgConfig::PRIVCALL_CLI_LIBCRYPTO)
  target_compile_definitions(privcall-cli PRIVATE PC_HAVE_LIBCRYPTO)
endif()
install(TARGETS privcall-cli RUNTIME DESTINATION bin)

add_subdirectory(../backends/debug debug)
add_dependencies(privcall-cli privcall-debug-runtime privcall-debug-loader)

if(PRIVCALL_TOOLS)
  add_subdirectory(../../packaging/man man)
  add_subdirectory(../../packaging/completion completion)
endif()
