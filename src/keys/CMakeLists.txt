pkg_check_modules(PRIVCALL_HAVE_LIBCRYPTO QUIET IMPORTED_TARGET libcrypto>=3.0.8)
if(NOT PRIVCALL_HAVE_LIBCRYPTO_FOUND)
  set(note "No libssl-dev of version 3.0.8 or later: privcall key and privcall run are left out")
  message(STATUS "${note}")
  # The Makefile configures quietly.
  add_custom_target(keys-left-out ALL COMMAND "${CMAKE_COMMAND}" -E echo "${note}" VERBATIM)
  return()
endif()

file(GLOB vault_sources CONFIGURE_DEPENDS vault/*.c)
privcall_add_vault(keys-vault NAME key_vault SOURCES ${vault_sources} scheme.c
                   FLAGS -D_GNU_SOURCE "-I${PROJECT_SOURCE_DIR}/src" -lcrypto)

file(GLOB client_sources CONFIGURE_DEPENDS client/*.c)
add_library(keys-client STATIC ${client_sources} link.c scheme.c)
target_link_libraries(keys-client PUBLIC keys-vault privcall PkgConfig::PRIVCALL_HAVE_LIBCRYPTO)

file(GLOB provider_sources CONFIGURE_DEPENDS provider/*.c)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/provider/exports.map")
add_library(privcall-provider MODULE ${provider_sources})
target_compile_definitions(privcall-provider PRIVATE PC_VERSION="${PROJECT_VERSION}")
target_link_libraries(privcall-provider PRIVATE keys-client)
# nodelete: the vault's image is in the module, and a key that was never freed keeps it open.
target_link_options(privcall-provider PRIVATE "LINKER:--version-script=${exports}"
                    LINKER:-z,now,-z,relro,-z,nodelete,-z,noexecstack,--no-undefined)
set_target_properties(privcall-provider PROPERTIES PREFIX "" OUTPUT_NAME privcall LINK_DEPENDS "${exports}"
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/ossl-modules")

add_executable(privcall-key commands/key.c commands/link_file.c commands/secret_file.c)
target_link_libraries(privcall-key PRIVATE keys-client)
add_executable(privcall-run commands/run.c commands/libcrypto.c ../cli/build/support.c)
target_link_libraries(privcall-run PRIVATE PkgConfig::PRIVCALL_HAVE_LIBCRYPTO)
add_dependencies(privcall-run privcall-provider)
configure_file(commands/openssl.cnf "${PROJECT_BINARY_DIR}/lib/privcall/openssl.cnf" COPYONLY)
foreach(module oid_section stbl_section providers alg_section random engines ssl_conf)
  file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/lib/privcall/run/${module}.cnf"
       CONTENT "${module} = \${ENV::PRIVCALL_RUN_${module}}\n")
  install(FILES "${PROJECT_BINARY_DIR}/lib/privcall/run/${module}.cnf" DESTINATION lib/privcall/run)
endforeach()

set_target_properties(privcall-key privcall-run PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/privcall")
set_target_properties(privcall-key privcall-provider PROPERTIES
                      INSTALL_RPATH "$ORIGIN/.." BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS privcall-provider LIBRARY DESTINATION lib/ossl-modules)
install(TARGETS privcall-key privcall-run RUNTIME DESTINATION lib/privcall)
install(FILES commands/openssl.cnf DESTINATION lib/privcall)
