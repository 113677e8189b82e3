pkg_check_modules(PRIVCALL_HAVE_LIBSSL QUIET IMPORTED_TARGET libssl)
if(NOT PRIVCALL_HAVE_LIBSSL_FOUND)
  privcall_leave_out(status "pkg-config cannot find libssl: privcall status is left out")
  return()
endif()

# Apart from the rest, so that it can be fuzzed.
add_library(status-scan STATIC files.c keys.c openssh.c scan.c suspects.c)
target_link_libraries(status-scan PUBLIC audit-memory-walk tools-common keys-client keys-protocol
                      privcall-base PkgConfig::PRIVCALL_HAVE_LIBCRYPTO)

privcall_add_command(status handshake.c links.c listeners.c main.c report.c unit.c verdict.c)
target_link_libraries(privcall-status PRIVATE status-scan keys-registry PkgConfig::PRIVCALL_HAVE_LIBSSL)
