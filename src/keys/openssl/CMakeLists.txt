# A linked key with an EVP_PKEY for its public half. `privcall key` checks a key with this too.
add_library(keys-pair STATIC key_pair.c public_half.c)
target_link_libraries(keys-pair PUBLIC keys-client keys-protocol PkgConfig::PRIVCALL_HAVE_LIBCRYPTO)

add_library(privcall-provider MODULE assumed_config.c cipher.c decoder.c encoder.c entry.c
            exchange.c fetch_order.c kem.c key_manager.c libcrypto.c message_signature.c
            operation.c plain.c provider.c signature.c sm2_signature.c started.c verify.c)
target_compile_definitions(privcall-provider PRIVATE PC_VERSION="${PROJECT_VERSION}")
target_link_libraries(privcall-provider PRIVATE keys-pair privcall-base-headers)
privcall_set_exports(privcall-provider exports.map)
set_target_properties(privcall-provider PROPERTIES PREFIX "" OUTPUT_NAME privcall
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${PRIVCALL_LIBDIR}/ossl-modules"
                      INSTALL_RPATH "$ORIGIN/.." BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS privcall-provider LIBRARY DESTINATION ${PRIVCALL_LIBDIR}/ossl-modules)
