# A program of its own, so that the rest of the audit needs no libcrypto. It reads a key file with
# the vault's own code, so the two agree on which key that is.
privcall_add_command(audit-key key_file.c main.c memory.c patterns.c processes.c report.c)
target_link_libraries(privcall-audit-key PRIVATE tools-common keys-client keys-file-reader
                      privcall-base privcall-abi privcall-codescan-find)
add_dependencies(privcall-audit privcall-audit-key)
