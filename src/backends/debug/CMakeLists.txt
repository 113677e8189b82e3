set(version PC_DEBUG_VERSION="${PROJECT_VERSION}+${headers_hash}")
privcall_add_part(debug host/open.c)
target_compile_definitions(privcall-debug PRIVATE ${version})
target_link_libraries(privcall-debug PRIVATE privcall-base privcall-abi privcall-host)

# What `privcall build --debug-unprotected` links: runtime.a and perhaps pie.a into the vault, and
# loader.a beside it.
set(folder "${PROJECT_BINARY_DIR}/${PRIVCALL_LIBDIR}/privcall/debug")
set(common "${PROJECT_SOURCE_DIR}/src/vault")
add_library(privcall-debug-runtime STATIC vault/backend.c vault/handlers.c)
target_link_libraries(privcall-debug-runtime PRIVATE privcall-vault privcall-vault-random)
add_library(privcall-debug-pie STATIC vault/pie.c)
add_library(privcall-debug-loader STATIC object/loader.c object/tls_area.c)
target_link_libraries(privcall-debug-loader PRIVATE privcall-cpu-headers)
target_compile_definitions(privcall-debug-loader PRIVATE ${version})
foreach(part runtime pie loader)
  set_target_properties(privcall-debug-${part} PROPERTIES PREFIX "" OUTPUT_NAME ${part}
                        ARCHIVE_OUTPUT_DIRECTORY "${folder}")
  # Valgrind 3.19 cannot read clang's DWARF 5.
  target_compile_options(privcall-debug-${part} PRIVATE -gdwarf-4 -fno-omit-frame-pointer -fno-lto)
endforeach()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${common}/link.rsp")
file(READ "${common}/link.rsp" link_flags)
string(REPLACE "-static-pie\n" "" link_flags "${link_flags}")
file(CONFIGURE OUTPUT "${folder}/link.rsp" @ONLY
     CONTENT "${link_flags}-Wl,--wrap=atexit,--wrap=pthread_atfork\n")
configure_file("${common}/vault.ld" "${folder}/vault.ld" COPYONLY)
configure_file(vault/exports.map "${folder}/exports.map" COPYONLY)

privcall_install_tool(FILES "${folder}/runtime.a" "${folder}/pie.a" "${folder}/loader.a"
                      "${folder}/link.rsp" "${folder}/vault.ld" "${folder}/exports.map"
                      DESTINATION ${PRIVCALL_LIBDIR}/privcall/debug)
