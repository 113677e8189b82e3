privcall_add_command(rewrite elf_copy.c main.c segments.c)
target_link_libraries(privcall-rewrite PRIVATE tools-common privcall-base privcall-error privcall-codescan)
