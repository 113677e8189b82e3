privcall_add_vault(bench-plain-vault NAME plain SOURCES vaults/plain.c)

add_executable(privcall-bench call.c fork.c handoff.c lifetime.c local.c machine.c main.c region.c
               report_json.c report_text.c rounds.c samples.c socket.c switches.c targets.c
               ../tools/common/json.c)
target_link_libraries(privcall-bench PRIVATE bench-plain-vault privcall)

find_library(PRIVCALL_LIBCRYPTO libcrypto.a)
if(PRIVCALL_LIBCRYPTO)
  privcall_add_vault(bench-crypto-vault NAME crypto SOURCES vaults/crypto.c FLAGS -lcrypto)
  target_link_libraries(privcall-bench PRIVATE bench-crypto-vault)
  target_compile_definitions(privcall-bench PRIVATE PC_HAVE_LIBCRYPTO)
endif()

add_executable(privcall-bench-empty empty.c)
add_library(privcall-bench-shadowed MODULE shadowed.c)
target_link_libraries(privcall-bench-shadowed PRIVATE privcall-shadow-stack)
add_dependencies(privcall-bench privcall-bench-empty privcall-bench-shadowed)

set_target_properties(privcall-bench privcall-bench-empty PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/privcall")
set_target_properties(privcall-bench-shadowed PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/privcall")
set_target_properties(privcall-bench privcall-bench-shadowed PROPERTIES
                      INSTALL_RPATH "$ORIGIN/.." BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS privcall-bench privcall-bench-empty privcall-bench-shadowed DESTINATION lib/privcall)

if(TARGET privcall-provider)
  add_subdirectory(tls)
endif()
