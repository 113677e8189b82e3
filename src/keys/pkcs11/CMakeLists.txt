# Only p11-kit's header is used. The module is not linked to p11-kit.
pkg_check_modules(PRIVCALL_HAVE_P11_KIT QUIET p11-kit-1)
if(NOT PRIVCALL_HAVE_P11_KIT_FOUND)
  privcall_leave_out(pkcs11 "pkg-config cannot find p11-kit-1: the PKCS#11 module is left out")
  return()
endif()
add_library(pkcs11-header INTERFACE)
target_include_directories(pkcs11-header SYSTEM INTERFACE ${PRIVCALL_HAVE_P11_KIT_INCLUDE_DIRS})

add_library(privcall-pkcs11 MODULE attributes.c bundle.c derive.c entry.c folder.c library.c lock.c
            mechanisms.c objects.c operations.c random.c report.c search.c sessions.c slot.c table.c
            use.c)
target_compile_definitions(privcall-pkcs11 PRIVATE PC_VERSION_MAJOR=${PROJECT_VERSION_MAJOR}
                           PC_VERSION_MINOR=${PROJECT_VERSION_MINOR})
target_link_libraries(privcall-pkcs11 PRIVATE pkcs11-header keys-client privcall-base
                      PkgConfig::PRIVCALL_HAVE_LIBCRYPTO)
privcall_set_exports(privcall-pkcs11 exports.map)
set_target_properties(privcall-pkcs11 PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${PRIVCALL_LIBDIR}/pkcs11"
                      INSTALL_RPATH "$ORIGIN/.." BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS privcall-pkcs11 LIBRARY DESTINATION ${PRIVCALL_LIBDIR}/pkcs11)

# p11-kit needs the module's absolute path, and only installing tells the prefix.
install(CODE "set(libdir [[${PRIVCALL_LIBDIR}]])
              set(template [[${CMAKE_CURRENT_SOURCE_DIR}/privcall.module.in]])")
install(CODE [[
  get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
  cmake_path(APPEND prefix "${libdir}/pkcs11/privcall-pkcs11.so" OUTPUT_VARIABLE module)
  cmake_path(APPEND prefix share/p11-kit/modules/privcall.module OUTPUT_VARIABLE file)
  message(STATUS "Installing: $ENV{DESTDIR}${file}")
  configure_file("${template}" "$ENV{DESTDIR}${file}" @ONLY NO_SOURCE_PERMISSIONS)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${file}")
]])
