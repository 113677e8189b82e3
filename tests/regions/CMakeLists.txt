file(GLOB common CONFIGURE_DEPENDS every_backend/*.c)
add_library(regions-common OBJECT probe.c ${common})

file(GLOB sources CONFIGURE_DEPENDS mprotect/*.c)
add_executable(regions ${sources})
target_link_libraries(regions PRIVATE regions-common test-harness test-vault-other privcall)

add_library(no-region MODULE no_region.c)
set_target_properties(no-region PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

if(NOT PRIVCALL_CPU STREQUAL x86_64)
  return()
endif()
file(GLOB sources CONFIGURE_DEPENDS pkey/*.c smap/*.c)
target_sources(regions PRIVATE ${sources})

add_executable(regions-beside-vault beside_vault.c)
target_link_libraries(regions-beside-vault PRIVATE regions-common test-harness test-vault-other privcall)

add_library(pop-flags MODULE pop_flags.c)
set_target_properties(pop-flags PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
set_property(TARGET regions APPEND PROPERTY BUILD_RPATH "$ORIGIN")
add_dependencies(regions pop-flags)
set_source_files_properties(smap/monitor.c PROPERTIES COMPILE_DEFINITIONS
                            SMAP_MODULE="${PROJECT_BINARY_DIR}/${PRIVCALL_LIBDIR}/privcall/modules/smap.so")
