privcall_add_vault(audit-vault NAME specimen SOURCES specimen_vault.c
                   FLAGS "-I${PROJECT_SOURCE_DIR}/tools")

# Apart from its vault, so that a test can give the same checks a vault that leaks.
add_library(privcall-audit-code INTERFACE)
target_sources(privcall-audit-code INTERFACE main.c checks.c trial.c report.c subject.c loot.c
               landing.c maps.c memory_checks.c mapping_checks.c kernel_checks.c filter_checks.c
               code_checks.c jump_checks.c signal_checks.c register_checks.c process_checks.c
               regions.c region_checks.c capture.S jump.S payloads.S)
target_link_libraries(privcall-audit-code INTERFACE tools-common privcall-base privcall-abi privcall-codescan-find)

privcall_add_command(audit)
target_link_libraries(privcall-audit PRIVATE privcall-audit-code audit-vault privcall)
