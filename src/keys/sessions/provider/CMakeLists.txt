add_library(privcall-sessions MODULE cipher.c connection.c entry.c exchange.c groups.c kdf.c ktls.c montgomery.c
            overlay.c
            policy.c program.c provider.c record.c resumption.c state.c)
target_link_libraries(privcall-sessions PRIVATE sessions-vault privcall keys-protocol privcall-base-headers
                      PkgConfig::PRIVCALL_HAVE_LIBCRYPTO)
privcall_set_exports(privcall-sessions exports.map)
set_target_properties(privcall-sessions PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${PRIVCALL_LIBDIR}/ossl-modules"
                      INSTALL_RPATH "$ORIGIN/.." BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS privcall-sessions LIBRARY DESTINATION ${PRIVCALL_LIBDIR}/ossl-modules)
