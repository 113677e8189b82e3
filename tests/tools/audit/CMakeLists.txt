privcall_add_vault(dumpable-vault NAME test_vault
                   SOURCES "${PROJECT_SOURCE_DIR}/tools/audit/vaults/test_vault.c" dumpable.c
                   FLAGS "-I${PROJECT_SOURCE_DIR}/tools" "-I${PROJECT_SOURCE_DIR}/src" -Wl,--wrap=prctl)
add_executable(audit-of-dumpable-helper)
target_link_libraries(audit-of-dumpable-helper PRIVATE privcall-audit-code dumpable-vault privcall)

if(NOT PRIVCALL_MECHANISMS)
  return()
endif()
add_executable(audit-of-unchecked-gate unchecked_gate.c)
target_link_libraries(audit-of-unchecked-gate PRIVATE privcall-audit-code audit-vault privcall-with-modules)
target_link_options(audit-of-unchecked-gate PRIVATE LINKER:--wrap=write)
