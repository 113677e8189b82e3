# A program of its own, so that the rest of the audit needs no libcrypto.
if(NOT TARGET keys-client)
  return()
endif()

# It reads a key file with the vault's own code, so the two agree on which key that is.
set(keys "${PROJECT_SOURCE_DIR}/src/keys")
add_executable(privcall-audit-key main.c key_file.c needles.c memory.c family.c report.c
               ../../cli/json.c "${keys}/vault/key_file.c" "${keys}/commands/secret_file.c")
target_link_libraries(privcall-audit-key PRIVATE keys-client)
target_link_options(privcall-audit-key PRIVATE LINKER:--as-needed)
set_target_properties(privcall-audit-key PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/privcall"
                      INSTALL_RPATH "$ORIGIN/.." BUILD_WITH_INSTALL_RPATH ON)
add_dependencies(privcall-audit privcall-audit-key)
install(TARGETS privcall-audit-key RUNTIME DESTINATION lib/privcall)
