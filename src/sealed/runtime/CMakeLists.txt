privcall_add_vault(sealed-keys-vault NAME sealed_keys SOURCES vault/keys.c ../cipher/qarma.c)

add_library(privcall-sealed SHARED access.c entry.S signals.c spills.S)
# The other models may call malloc, and an access may be in a signal handler.
target_compile_options(privcall-sealed PRIVATE -ftls-model=initial-exec)
target_link_libraries(privcall-sealed PRIVATE sealed-keys-vault sealed-qarma-headers privcall)
# It binds at once, since the lazy binder would save plain values on the stack.
privcall_set_exports(privcall-sealed exports.map)
set_target_properties(privcall-sealed PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                      INSTALL_RPATH "$ORIGIN" BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS privcall-sealed LIBRARY DESTINATION ${PRIVCALL_LIBDIR})
