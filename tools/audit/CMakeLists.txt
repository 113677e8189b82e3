privcall_add_vault(audit-vault NAME specimen SOURCES specimen_vault.c
                   FLAGS "-I${PROJECT_SOURCE_DIR}/src")

# Apart from its vault, so that a test can give the same checks a vault that leaks.
add_library(privcall-audit-code INTERFACE)
target_sources(privcall-audit-code INTERFACE main.c checks.c trial.c report.c subject.c loot.c
               landing.c maps.c memory_checks.c mapping_checks.c kernel_checks.c filter_checks.c
               code_checks.c jump_checks.c signal_checks.c register_checks.c process_checks.c
               regions.c region_checks.c capture.S jump.S payloads.S ../cli/json.c)

add_executable(privcall-audit)
target_link_libraries(privcall-audit PRIVATE privcall-audit-code audit-vault privcall-host)
set_target_properties(privcall-audit PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/privcall")
install(TARGETS privcall-audit RUNTIME DESTINATION lib/privcall)

add_subdirectory(key_search)
