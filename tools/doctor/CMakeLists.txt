privcall_add_vault(doctor-vault NAME checkup SOURCES checkup_vault.c)

add_executable(privcall-doctor main.c backends.c flavours.c report.c ../cli/json.c)
target_link_libraries(privcall-doctor PRIVATE doctor-vault privcall-host)
set_target_properties(privcall-doctor PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/privcall")
install(TARGETS privcall-doctor RUNTIME DESTINATION lib/privcall)
