# Apart from the rest, so that it can be fuzzed.
add_library(status-scan STATIC files.c keys.c openssh.c scan.c suspects.c)
target_link_libraries(status-scan PUBLIC audit-memory-walk tools-common keys-client keys-protocol
                      privcall-base PkgConfig::PRIVCALL_HAVE_LIBCRYPTO)

privcall_add_command(status handshake.c links.c listeners.c main.c report.c sessions.c unit.c
                     verdict.c)
target_link_libraries(privcall-status PRIVATE status-scan keys-registry PkgConfig::PRIVCALL_HAVE_LIBSSL)
