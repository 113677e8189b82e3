add_library(privcall-pkey-offsets OBJECT asm_offsets.c)
target_compile_options(privcall-pkey-offsets PRIVATE -fno-lto)
add_custom_command(
  OUTPUT asm_offsets.h
  COMMAND "${CMAKE_COMMAND}" "-DOBJECT=$<TARGET_OBJECTS:privcall-pkey-offsets>"
          -P "${CMAKE_CURRENT_SOURCE_DIR}/asm_offsets.cmake"
  DEPENDS privcall-pkey-offsets "$<TARGET_OBJECTS:privcall-pkey-offsets>" asm_offsets.cmake
  VERBATIM)
add_custom_target(privcall-pkey-offsets-header DEPENDS asm_offsets.h)
include_directories("${CMAKE_CURRENT_BINARY_DIR}")

# The guard is a flat program of its own, which the module carries as data and maps when asked.
set(guard_sources guard/code.c guard/copies.c guard/heap.c guard/lanes.c guard/mappings.c
    guard/pages.c guard/services.c guard/signals.c guard/state.c guard/steps.c
    guard/system_calls.c guard/vault.c guard/waits.c)
add_library(privcall-guard OBJECT ${guard_sources} guard/gates.S ../../codescan/find.c)
add_dependencies(privcall-guard privcall-pkey-offsets-header)
target_compile_options(privcall-guard PRIVATE
  -O2 -ffreestanding -fvisibility=hidden -fno-stack-protector -fno-sanitize=all -fno-lto
  -fno-jump-tables -fno-asynchronous-unwind-tables -fcf-protection=none -U_FORTIFY_SOURCE)
set_source_files_properties(${guard_sources} PROPERTIES COMPILE_OPTIONS -mgeneral-regs-only)

add_custom_command(
  OUTPUT guard_image.c
  COMMAND "${CMAKE_C_COMPILER}" -E -P -x assembler-with-cpp "-I${PROJECT_SOURCE_DIR}/src"
          "${CMAKE_CURRENT_SOURCE_DIR}/guard/guard.lds.S" -o guard.lds
  COMMAND "${CMAKE_C_COMPILER}" -nostdlib -static -Wl,--build-id=none,--no-relax,-e,0,-T,guard.lds
          "$<TARGET_OBJECTS:privcall-guard>" -o guard.elf
  COMMAND "${CMAKE_OBJCOPY}" -O binary -j .text guard.elf guard.bin
  COMMAND "${CMAKE_COMMAND}" -P "${CMAKE_CURRENT_SOURCE_DIR}/embed_guard.cmake"
  DEPENDS privcall-guard "$<TARGET_OBJECTS:privcall-guard>" guard/guard.lds.S layout.h
          ../../abi/pkey_arena.h embed_guard.cmake
  COMMENT "Linking the pkey guard"
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(privcall-guard-image DEPENDS guard_image.c)

privcall_add_module(pkey host/arena.c host/backend.c host/code.c host/entry.S host/executable.c
                    host/fast_path.c host/filter.c host/first_code.c host/hooks.c host/install.c
                    host/later_code.c host/machine.c host/signals.c host/step.c host/threads.c
                    "${CMAKE_CURRENT_BINARY_DIR}/guard_image.c")
target_link_libraries(privcall-pkey PRIVATE privcall privcall-base privcall-abi privcall-codescan)
add_dependencies(privcall-pkey privcall-guard-image)

add_library(privcall-pkey-half INTERFACE)
target_sources(privcall-pkey-half INTERFACE vault/main.c vault/short_call.c)
target_link_libraries(privcall-pkey-half INTERFACE privcall-vault privcall-refusals)
