privcall_add_vault(test-vault-keyed NAME keyed SOURCES vault.c FLAGS -D_GNU_SOURCE -msse2
                   "-I${PROJECT_SOURCE_DIR}/src")

add_library(with-constructor MODULE constructor.c)
add_library(stray-bytes MODULE stray_bytes.S)
add_library(stray-data MODULE stray_bytes.S)
target_compile_definitions(stray-data PRIVATE AS_DATA)
set_target_properties(stray-bytes stray-data with-constructor PROPERTIES LINKER_LANGUAGE C
                      LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

file(GLOB sources CONFIGURE_DEPENDS checks/*.c)
add_executable(pkey-checks ${sources})
target_link_libraries(pkey-checks PRIVATE test-fixture test-vault-keyed privcall)
target_link_options(pkey-checks PRIVATE -rdynamic)
add_dependencies(pkey-checks stray-bytes stray-data with-constructor)

add_executable(pkey-scrub scrub.c scrub_alone.S)
target_link_libraries(pkey-scrub PRIVATE test-harness)
