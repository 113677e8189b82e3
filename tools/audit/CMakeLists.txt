privcall_add_vault(audit-vault NAME test_vault SOURCES vaults/test_vault.c
                   FLAGS "-I${PROJECT_SOURCE_DIR}/tools" "-I${PROJECT_SOURCE_DIR}/src")

set(checks filters.c frames.c kernel.c mappings.c memory.c processes.c table.c)
list(TRANSFORM checks PREPEND vaults/checks/)
file(GLOB for_this_cpu CONFIGURE_DEPENDS ${PRIVCALL_CPU}/*.[cS])

# Apart from its vault, so that a test can give the same checks a vault that leaks.
add_library(privcall-audit-code INTERFACE)
target_sources(privcall-audit-code INTERFACE main.c trial.c regions/audit.c regions/checks.c
               vaults/audit.c vaults/find_secret.c vaults/report.c vaults/victim.c ${checks}
               ${for_this_cpu})
target_link_libraries(privcall-audit-code INTERFACE tools-common privcall-cpu-headers
                      privcall-base privcall-abi privcall-codescan-find)
# A jump may leave the thread pointer wrong. Lazy binding would then fault inside the handler that
# looks for the secret, over and over, and the verdict could be wrong either way.
target_link_options(privcall-audit-code INTERFACE LINKER:-z,now)

privcall_add_command(audit)
target_link_libraries(privcall-audit PRIVATE privcall-audit-code audit-vault privcall)
