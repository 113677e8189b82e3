# Sets PRIVCALL_CPU to the folder in src/cpu that the compiler's target needs.
# The compiler is asked, since CMAKE_SYSTEM_PROCESSOR is only as right as the toolchain file.
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" PRIVCALL_TARGETS_X86_64)
check_symbol_exists(__AARCH64EL__ "" PRIVCALL_TARGETS_AARCH64)
if(PRIVCALL_TARGETS_X86_64 AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  set(PRIVCALL_CPU x86_64)
elseif(PRIVCALL_TARGETS_AARCH64 AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  set(PRIVCALL_CPU aarch64)
else()
  message(FATAL_ERROR "privcall runs on x86-64 and little-endian aarch64, and ${CMAKE_C_COMPILER} "
                      "compiles for neither")
endif()

# The build runs programs that it has just made: `privcall build` and the compiler of the filter.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR
   AND NOT CMAKE_HOST_SYSTEM_PROCESSOR STREQUAL PRIVCALL_CPU)
  find_program(PRIVCALL_QEMU NAMES qemu-${PRIVCALL_CPU} qemu-${PRIVCALL_CPU}-static NO_CMAKE_FIND_ROOT_PATH)
  if(NOT PRIVCALL_QEMU)
    message(FATAL_ERROR "To cross-compile, privcall must run its own tools for ${PRIVCALL_CPU}. Install "
                        "qemu-${PRIVCALL_CPU} (qemu-user), or set CMAKE_CROSSCOMPILING_EMULATOR.")
  endif()
  set(emulator "${PRIVCALL_QEMU}")
  if(CMAKE_SYSROOT)
    list(APPEND emulator -L "${CMAKE_SYSROOT}")
  endif()
  # In the cache, it also reaches the vaults of a project that has privcall as a part.
  set(CMAKE_CROSSCOMPILING_EMULATOR "${emulator}" CACHE STRING "Runs programs for the target" FORCE)
endif()
