add_executable(keys-link client/link.c "${PROJECT_SOURCE_DIR}/src/keys/client/link.c")
target_link_libraries(keys-link PRIVATE test-harness test-sanitizers PkgConfig::LIBSSL)

add_executable(keys-routines vault/routines.c samples.c)
target_link_libraries(keys-routines PRIVATE test-harness keys-vault privcall PkgConfig::LIBSSL)

add_executable(keys-client-test client/key.c samples.c)
target_link_libraries(keys-client-test PRIVATE test-harness keys-client PkgConfig::LIBSSL)

add_executable(keys-holder service/holder.c)
target_link_libraries(keys-holder PRIVATE keys-client)

add_executable(keys-shares service/clients.c "${PROJECT_SOURCE_DIR}/src/keys/service/clients.c")
target_link_libraries(keys-shares PRIVATE test-harness test-sanitizers)

add_executable(keys-provider openssl/provider.c openssl/lifetime.c openssl/user.c samples.c
               ../backends/process/helper.c "${PROJECT_SOURCE_DIR}/src/keys/client/link.c")
target_link_libraries(keys-provider PRIVATE test-fixture privcall PkgConfig::LIBSSL)
# One test runs it as if set-uid, where $ORIGIN is ignored.
set_target_properties(keys-provider PROPERTIES BUILD_RPATH "${PROJECT_BINARY_DIR}/${PRIVCALL_LIBDIR}")
add_dependencies(keys-provider privcall-provider)

# A program with its own copy of libcrypto.
add_executable(keys-static openssl/static.c)
target_link_libraries(keys-static PRIVATE -Wl,-Bstatic ${PRIVCALL_HAVE_LIBCRYPTO_STATIC_LDFLAGS} -Wl,-Bdynamic)

# The tests build these for each version of OpenSSL. Here they get the project's warnings.
add_library(keys-differential OBJECT openssl/differential/main.c openssl/differential/operations.c
            openssl/differential/settings.c openssl/relabelled.c vault/in_process.c)

add_library(keys-session-peers OBJECT sessions/program.c sessions/wolfssl_peer.c)

add_executable(keys-pkcs11 pkcs11/mechanisms.c pkcs11/token.c pkcs11/user.c samples.c
               "${PROJECT_SOURCE_DIR}/src/keys/client/link.c")
target_link_libraries(keys-pkcs11 PRIVATE test-harness pkcs11-header PkgConfig::LIBSSL)
add_dependencies(keys-pkcs11 privcall-pkcs11)

add_executable(keys-secret-holder library/holder.c)
target_link_libraries(keys-secret-holder PRIVATE privcall-keys PkgConfig::LIBSSL)

add_executable(sessions-routines sessions/routines.c sessions/wrap.c
               "${PROJECT_SOURCE_DIR}/src/keys/sessions/vault/wrap.c")
target_link_libraries(sessions-routines PRIVATE test-harness sessions-vault privcall PkgConfig::LIBSSL)
