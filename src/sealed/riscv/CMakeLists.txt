# CMake has one C compiler for a build, and it is this machine's. So these are plain commands.
find_program(PRIVCALL_RISCV_LLD NAMES ld.lld HINTS "${sealed_clang_prefix}/bin")
if(NOT PRIVCALL_RISCV_LLD)
  message(STATUS "The RISC-V firmware and its example are left out: they need the package lld")
  return()
endif()

# Nothing here is installed, so only the tests' build makes it unasked.
if(PRIVCALL_TESTS)
  add_custom_target(sealed-riscv ALL)
else()
  add_custom_target(sealed-riscv)
endif()

# privcall_riscv_image(NAME SCRIPT file SOURCES file... [FLAGS flag...] [C_FLAGS flag...] [DEPENDS target...])
# makes NAME.elf. FLAGS are for assembly too.
function(privcall_riscv_image name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" SCRIPT "SOURCES;FLAGS;C_FLAGS;DEPENDS")
  set(sealed "${PROJECT_SOURCE_DIR}/src/sealed")
  # lld 14 cannot relax. Without relaxation, compiled code also leaves gp alone.
  set(flags --target=riscv64-unknown-elf -march=rv64imac -mabi=lp64 -mcmodel=medany -mno-relax
            -ffreestanding -O2 ${warnings} ${arg_FLAGS} "-I${sealed}/riscv" "-I${sealed}/cipher"
            "-I${PROJECT_SOURCE_DIR}/include" "-ffile-prefix-map=${PROJECT_SOURCE_DIR}=.")
  set(objects)
  foreach(source IN LISTS arg_SOURCES)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source FILENAME file)
    set(object "${CMAKE_CURRENT_BINARY_DIR}/${name}-${file}.o")
    set(language_flags)
    if(file MATCHES "\\.c$")
      set(language_flags -std=gnu11 -Wshadow ${arg_C_FLAGS})
    endif()
    add_custom_command(OUTPUT "${object}" DEPENDS "${source}" ${arg_DEPENDS} DEPFILE "${object}.d" VERBATIM
      COMMAND "${SEALED_CLANG}" ${flags} ${language_flags} -MD -MF "${object}.d" -c "${source}" -o "${object}")
    list(APPEND objects "${object}")
  endforeach()
  cmake_path(ABSOLUTE_PATH arg_SCRIPT NORMALIZE)
  set(image "${CMAKE_CURRENT_BINARY_DIR}/${name}.elf")
  add_custom_command(OUTPUT "${image}" DEPENDS ${objects} "${arg_SCRIPT}" VERBATIM
    COMMAND "${PRIVCALL_RISCV_LLD}" -T "${arg_SCRIPT}" ${objects} -o "${image}")
  add_custom_target(sealed-riscv-${name} DEPENDS "${image}")
  add_dependencies(sealed-riscv sealed-riscv-${name})
endfunction()

set(firmware SCRIPT firmware/firmware.ld
    SOURCES firmware/entry.S firmware/boot.c firmware/keys.c firmware/memory.c firmware/refuse.c
            firmware/sbi.c firmware/trap.c board.c ../cipher/qarma.c)
privcall_riscv_image(firmware ${firmware})
privcall_riscv_image(firmware-trace ${firmware} firmware/trace.c FLAGS -DSEALED_TRACE)

set(example SCRIPT supervisor.ld
    SOURCES example/start.S example/context.S example/stray.S example/main.c example/threads.c
            example/services.c example/scenarios.c board.c
    FLAGS -fno-omit-frame-pointer)
privcall_riscv_image(example-unsealed ${example} FLAGS -DUNSEALED
                     "-I${PROJECT_SOURCE_DIR}/tests/sealed/unsealed")
privcall_riscv_image(example ${example}
                     C_FLAGS "-fplugin=$<TARGET_FILE:sealed-plugin>" -Rpass-missed=privcall-sealed
                     -fplugin-arg-privcall-function-pointers -fplugin-arg-privcall-return-addresses
                     -fplugin-arg-privcall-spills=error DEPENDS sealed-plugin)
