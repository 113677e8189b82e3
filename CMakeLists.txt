cmake_minimum_required(VERSION 3.21)
project(privcall VERSION 0.1.0 LANGUAGES C ASM)

include(cmake/Machine.cmake)

option(PRIVCALL_TOOLS "Build and install everything, not only what a vault needs" ${PROJECT_IS_TOP_LEVEL})
option(PRIVCALL_MECHANISMS "On x86-64, build ring, pkey, smap and the rewriter beside the core" ON)
option(PRIVCALL_SEALED "With both of those, build sealed fields if clang is there" ${PROJECT_IS_TOP_LEVEL})
option(PRIVCALL_TESTS "Build the test programs, and stop at any warning" OFF)
if(NOT PRIVCALL_CPU STREQUAL x86_64)
  set(PRIVCALL_MECHANISMS OFF)
endif()

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
else()
  include(cmake/Subproject.cmake)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(cmake/Folders.cmake)

# A user's newer compiler may warn of more, and that must not stop an installation.
set(warnings -Wall -Wextra)
if(PRIVCALL_TESTS)
  list(APPEND warnings -Werror)
endif()
# The macro is an option here, so that vaults do not inherit it.
add_compile_options(-D_GNU_SOURCE ${warnings} -Wshadow -fstack-protector-strong
                    "-ffile-prefix-map=${PROJECT_SOURCE_DIR}=." "-ffile-prefix-map=${PROJECT_BINARY_DIR}=.")
# Clang 14's assembler ignores those maps, and would record the source folder.
if(CMAKE_ASM_COMPILER_ID STREQUAL Clang)
  add_compile_options($<$<COMPILE_LANGUAGE:ASM>:-g0>)
endif()
include_directories(include src)

include(cmake/AddVault.cmake)
include(cmake/Dependencies.cmake)
include(cmake/InstallPc.cmake)
include(cmake/Targets.cmake)
# For the vaults of this tree, whose programs choose among several builds of the library.
set(_privcall_vault_flags ${warnings})
set(_privcall_vault_links_nothing ON)

add_subdirectory(src)
add_subdirectory(tools)
add_library(privcall::privcall ALIAS privcall)
add_executable(privcall::cli ALIAS privcall-cli)
if(NOT PRIVCALL_TOOLS)
  return()
endif()

# SKBUILD is set under pip.
if(SKBUILD OR PRIVCALL_TESTS)
  add_subdirectory(bindings/python)
endif()
add_subdirectory(packaging)
# The Debian packages are built from a copy without the examples and the tests.
if(PROJECT_IS_TOP_LEVEL AND EXISTS "${PROJECT_SOURCE_DIR}/examples")
  add_subdirectory(bench)
  add_subdirectory(examples)
  if(PRIVCALL_TESTS)
    add_subdirectory(tests)
  endif()
endif()
