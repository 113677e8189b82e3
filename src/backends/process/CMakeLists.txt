privcall_add_part(process host/backend.c host/pool.c host/handoff.c host/helper.c
                  host/fd_socket.c host/call_stats.c host/placement.c host/report.c host/spawn.c
                  host/connection.c host/confinement.c host/filter_trial.c)
target_link_libraries(privcall-process PRIVATE privcall-base privcall-cpu privcall-abi privcall-host)

# The filter is compiled here, so that a vault needs no libseccomp and no time to build it.
add_executable(privcall-compile-filter compile_filter.c)
target_link_libraries(privcall-compile-filter PRIVATE PkgConfig::SECCOMP)
set_target_properties(privcall-compile-filter PROPERTIES RUNTIME_OUTPUT_DIRECTORY .)
add_custom_command(OUTPUT filter.c COMMAND privcall-compile-filter filter.c
                   DEPENDS privcall-compile-filter)
add_custom_target(privcall-filter DEPENDS filter.c)

add_library(privcall-process-half INTERFACE)
target_sources(privcall-process-half INTERFACE vault/crash.c vault/pool.c vault/fd_socket.c
               vault/main.c vault/memory.c vault/sandbox.c vault/connection.c vault/traps.c
               vault/workers.c "${CMAKE_CURRENT_BINARY_DIR}/filter.c")
target_link_libraries(privcall-process-half INTERFACE privcall-base-headers privcall-vault privcall-refusals)
add_dependencies(privcall-process-half privcall-filter)
