if(NOT PRIVCALL_HAVE_LIBCRYPTO_FOUND)
  set(note "No libssl-dev of version 3.0.8 or later: privcall key and privcall run are left out")
  message(STATUS "${note}")
  # The Makefile configures quietly.
  add_custom_target(keys-left-out ALL COMMAND "${CMAKE_COMMAND}" -E echo "${note}" VERBATIM)
  return()
endif()

privcall_add_vault(keys-vault NAME key_vault SOURCES vault/cache.c vault/decode.c
                   vault/deterministic.c vault/ec.c vault/eddsa.c vault/heap.c vault/key_file.c
                   vault/operations.c vault/pkcs1.c vault/raw_key.c vault/routines.c vault/seal.c
                   vault/warm_up.c scheme.c FLAGS -D_GNU_SOURCE "-I${PROJECT_SOURCE_DIR}/src"
                   -lcrypto)

add_library(keys-client STATIC client/connection.c client/failure.c client/key.c client/key_file.c
            client/load.c client/operations.c client/private_half.c client/public_half.c link.c
            scheme.c)
target_link_libraries(keys-client PUBLIC keys-vault privcall PkgConfig::PRIVCALL_HAVE_LIBCRYPTO)

add_library(privcall-provider MODULE openssl/assumed_config.c openssl/cipher.c openssl/decoder.c
            openssl/eddsa.c openssl/encoder.c openssl/exchange.c openssl/fetch_order.c openssl/kem.c
            openssl/key_manager.c openssl/legacy.c openssl/libcrypto.c openssl/operation.c
            openssl/plain.c openssl/provider.c openssl/signature.c openssl/verify.c)
target_compile_definitions(privcall-provider PRIVATE PC_VERSION="${PROJECT_VERSION}")
target_link_libraries(privcall-provider PRIVATE keys-client)
privcall_set_exports(privcall-provider openssl/exports.map)
set_target_properties(privcall-provider PROPERTIES PREFIX "" OUTPUT_NAME privcall
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/ossl-modules"
                      INSTALL_RPATH "$ORIGIN/.." BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS privcall-provider LIBRARY DESTINATION lib/ossl-modules)
