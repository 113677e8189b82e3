file(GLOB host_sources CONFIGURE_DEPENDS host/*.c host/*.S)
target_sources(privcall-host PRIVATE ${host_sources})

# The filter is compiled here, so that a vault needs no libseccomp and no time to build it.
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)
add_executable(privcall-compile-filter compile_filter.c)
target_link_libraries(privcall-compile-filter PRIVATE PkgConfig::SECCOMP)
set_target_properties(privcall-compile-filter PROPERTIES RUNTIME_OUTPUT_DIRECTORY .)
add_custom_command(OUTPUT filter.c COMMAND privcall-compile-filter filter.c
                   DEPENDS privcall-compile-filter)

# One flavour serves this back end and pkey.
file(GLOB vault_sources CONFIGURE_DEPENDS vault/*.c ../pkey/vault/*.c ../x86_64/*.c)
privcall_add_runtime(x86_64 SOURCES ${vault_sources} "${CMAKE_CURRENT_BINARY_DIR}/filter.c"
                     LINK_FLAGS -Wl,--wrap=pthread_atfork)
