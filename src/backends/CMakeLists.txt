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
