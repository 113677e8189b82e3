privcall_add_command(key link_file.c main.c)
target_link_libraries(privcall-key PRIVATE tools-common keys-client keys-pair)
