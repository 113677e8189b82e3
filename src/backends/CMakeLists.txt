add_executable(privcall-name-system-calls name_system_calls.c)
target_link_libraries(privcall-name-system-calls PRIVATE PkgConfig::SECCOMP)
set_target_properties(privcall-name-system-calls PROPERTIES RUNTIME_OUTPUT_DIRECTORY .)
add_custom_command(OUTPUT system_call_names.c COMMAND privcall-name-system-calls system_call_names.c
                   DEPENDS privcall-name-system-calls)
add_custom_target(privcall-system-call-names DEPENDS system_call_names.c)

# Each protected flavour compiles these for itself.
add_library(privcall-refusals INTERFACE)
target_sources(privcall-refusals INTERFACE refusals.c "${CMAKE_CURRENT_BINARY_DIR}/system_call_names.c")
target_link_libraries(privcall-refusals INTERFACE privcall-vault)
add_dependencies(privcall-refusals privcall-system-call-names)

add_subdirectory(process)
add_subdirectory(debug)
privcall_add_part(backends open.c)
target_link_libraries(privcall-backends PRIVATE privcall-base privcall-abi privcall-host privcall-process
                      privcall-debug)

privcall_add_runtime(${PRIVCALL_CPU} SOURCES vault_main.c LINK_FLAGS -Wl,--wrap=pthread_atfork)
target_link_libraries(privcall-runtime-${PRIVCALL_CPU} PRIVATE privcall-vault privcall-process-half)

if(PRIVCALL_MECHANISMS)
  add_subdirectory(ring)
  add_subdirectory(pkey)
  target_link_libraries(privcall-runtime-${PRIVCALL_CPU} PRIVATE privcall-pkey-half)
else()
  target_compile_definitions(privcall-runtime-${PRIVCALL_CPU} PRIVATE PC_CORE_ONLY)
endif()
