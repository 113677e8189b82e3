privcall_add_vault(doctor-vault NAME test_vault SOURCES test_vault.c)

privcall_add_command(doctor backends.c flavours.c main.c report.c)
target_link_libraries(privcall-doctor PRIVATE doctor-vault tools-common privcall
                      privcall-cpu-headers privcall-base)
