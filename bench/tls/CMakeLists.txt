# For developers: `make bench-tls` builds and runs these, and nothing here is installed.
add_library(bench-tls-common STATIC EXCLUDE_FROM_ALL common.c handshake_12.c handshake_13.c http.c
            records.c)
target_link_libraries(bench-tls-common PUBLIC PkgConfig::PRIVCALL_HAVE_LIBCRYPTO)

add_executable(bench-tls-client client.c)
add_executable(bench-tls-keep-alive keep_alive.c)
add_executable(bench-tls-sign sign.c)
add_executable(bench-tls-load load.c ../../src/keys/client/link.c)

set(programs bench-tls-client bench-tls-keep-alive bench-tls-sign bench-tls-load)
if(TARGET privcall-pkcs11)
  add_executable(bench-tls-token token.c)
  target_link_libraries(bench-tls-token PRIVATE pkcs11-header)
  add_dependencies(bench-tls-token privcall-pkcs11)
  list(APPEND programs bench-tls-token)
endif()
foreach(program IN LISTS programs)
  target_link_libraries(${program} PRIVATE bench-tls-common)
endforeach()

# The provider for session keys with a debug build of its vault, which shows the cost without a gate.
set(keys "${PROJECT_SOURCE_DIR}/src/keys")
file(GLOB vault_sources CONFIGURE_DEPENDS "${keys}/sessions/vault/*.c")
file(GLOB provider_sources CONFIGURE_DEPENDS "${keys}/sessions/provider/*.c")
privcall_add_vault(bench-tls-vault NAME session_vault DEBUG_UNPROTECTED PKG_CONFIG libcrypto
                   SOURCES ${vault_sources} "${keys}/vault/heap.c" "${keys}/vault/random.c"
                   FLAGS -O2 -D_GNU_SOURCE "-I${PROJECT_SOURCE_DIR}/src")
set_target_properties(bench-tls-vault PROPERTIES EXCLUDE_FROM_ALL ON)
add_library(bench-tls-sessions MODULE count_calls.c ${provider_sources})
target_link_libraries(bench-tls-sessions PRIVATE bench-tls-vault privcall PkgConfig::PRIVCALL_HAVE_LIBCRYPTO)
target_link_options(bench-tls-sessions PRIVATE LINKER:--wrap=privcall_invoke)
set_target_properties(bench-tls-sessions PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
list(APPEND programs bench-tls-sessions)

set_target_properties(${programs} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
if(NOT PRIVCALL_TESTS)
  set_target_properties(${programs} PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

add_custom_target(bench-tls)
add_dependencies(bench-tls ${programs} privcall-cli privcall-key privcall-run privcall-serve)
if(TARGET privcall-pkey)
  add_dependencies(bench-tls privcall-pkey)
endif()
