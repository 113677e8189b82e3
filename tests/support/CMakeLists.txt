# What the C test programs share.
file(GLOB probe_sources CONFIGURE_DEPENDS vaults/probe_*.c)
privcall_add_vault(test-vault-probe NAME probe SOURCES ${probe_sources} FLAGS -D_GNU_SOURCE)
privcall_add_vault(test-vault-other NAME other SOURCES vaults/other.c)
privcall_add_vault(test-vault-doomed NAME doomed SOURCES vaults/doomed.c)
privcall_add_vault(test-vault-crypto NAME crypto SOURCES vaults/crypto.c PKG_CONFIG libcrypto)
privcall_add_vault(test-vault-public NAME public SOURCES vaults/public.c FLAGS -D_GNU_SOURCE)
privcall_add_vault(test-vault-objects NAME objects SOURCES vaults/objects.cc)

add_library(test-sanitizers INTERFACE)
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
target_compile_options(test-sanitizers INTERFACE ${sanitizers})
target_link_options(test-sanitizers INTERFACE ${sanitizers})

# test_compile_in(NAME target...): compiles those targets' sources once more into NAME, where a
# sanitizer or the linker's --wrap can reach them.
function(test_compile_in name)
  foreach(target ${ARGN})
    get_target_property(folder ${target} SOURCE_DIR)
    get_target_property(sources ${target} SOURCES)
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${folder}")
      target_sources(${name} PRIVATE "${source}")
    endforeach()
    target_compile_definitions(${name} PRIVATE "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
  endforeach()
endfunction()

get_target_property(parts privcall PARTS)
set(test_library_parts ${parts} privcall-abi privcall-base PARENT_SCOPE)

# The core as an archive, which loads no module.
add_library(privcall-static STATIC)
target_link_libraries(privcall-static PRIVATE ${parts} privcall-abi privcall-base)

add_library(privcall-sanitized STATIC)
test_compile_in(privcall-sanitized ${parts} privcall-abi privcall-base)
target_link_libraries(privcall-sanitized PUBLIC test-sanitizers)

# The same archive with the modules' code built in, for tests that reach inside a module.
if(PRIVCALL_MECHANISMS)
  add_library(privcall-with-modules STATIC built_in_modules.c "$<TARGET_OBJECTS:privcall-ring>"
              "$<TARGET_OBJECTS:privcall-pkey>" "$<TARGET_OBJECTS:privcall-smap>")
  target_link_libraries(privcall-with-modules PRIVATE ${parts} privcall-abi privcall-base privcall-codescan)
  target_link_options(privcall-with-modules INTERFACE LINKER:-z,now)
endif()

add_library(test-harness STATIC harness.c proc.c)
target_link_libraries(test-harness PUBLIC PkgConfig::CMOCKA)

# Compiled into each program, so that it is sanitized whenever the program is.
add_library(test-fixture INTERFACE)
target_sources(test-fixture INTERFACE fixture.c secret.c)
target_link_libraries(test-fixture INTERFACE test-harness test-vault-probe)
