privcall_add_vault(sealed-keys-vault NAME sealed_keys SOURCES vault/keys.c ../qarma/qarma.c)

set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
add_library(privcall-sealed SHARED access.c entry.S signals.c)
# The other models may call malloc, and an access may be in a signal handler.
target_compile_options(privcall-sealed PRIVATE -ftls-model=initial-exec)
target_link_libraries(privcall-sealed PRIVATE sealed-keys-vault privcall)
# now: the lazy binder would save plain values on the stack. nodelete: fields outlive a dlclose.
target_link_options(privcall-sealed PRIVATE "LINKER:--version-script=${exports}"
                    LINKER:-z,now,-z,relro,-z,nodelete,-z,noexecstack,--no-undefined)
set_target_properties(privcall-sealed PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                      LINK_DEPENDS "${exports}" INSTALL_RPATH "$ORIGIN" BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS privcall-sealed LIBRARY DESTINATION lib)
