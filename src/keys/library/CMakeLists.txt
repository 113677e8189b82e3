add_library(keys-library OBJECT error.c key.c secret.c)
target_link_libraries(keys-library PUBLIC keys-pair keys-client keys-protocol PRIVATE privcall-base)

add_library(privcall-keys SHARED)
target_link_libraries(privcall-keys PRIVATE keys-library PUBLIC privcall)
privcall_set_exports(privcall-keys exports.map)
set_target_properties(privcall-keys PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                      INSTALL_RPATH "$ORIGIN" BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS privcall-keys LIBRARY DESTINATION ${PRIVCALL_LIBDIR})
add_library(privcall::keys ALIAS privcall-keys)
privcall_install_pc(privcall-keys.pc.in)

# For the Python and Rust packages, which carry the library inside. It needs only libcrypto.
get_target_property(parts privcall PARTS)
list(REMOVE_ITEM parts privcall-regions)
list(APPEND parts privcall-base privcall-abi keys-client keys-pair keys-library)
list(TRANSFORM parts REPLACE ".+" "$<FILTER:$<TARGET_OBJECTS:\\0>,EXCLUDE,/module[.]c[.]o$>")
get_target_property(vault keys-vault SOURCES)
list(FILTER vault INCLUDE REGEX "\\.o$")
set_source_files_properties(${vault} PROPERTIES GENERATED ON)
add_library(privcall-keys-static STATIC EXCLUDE_FROM_ALL no_modules.c ${parts} ${vault})
add_dependencies(privcall-keys-static keys-vault)
target_include_directories(privcall-keys-static INTERFACE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(privcall-keys-static INTERFACE PkgConfig::PRIVCALL_HAVE_LIBCRYPTO)
set_target_properties(privcall-keys-static PROPERTIES LINKER_LANGUAGE C
                      ARCHIVE_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
