privcall_add_command(rewrite files.c image.c main.c segments.c)
target_link_libraries(privcall-rewrite PRIVATE tools-common privcall-base privcall-error privcall-codescan)
