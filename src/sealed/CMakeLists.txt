include(CheckLanguage)

# A plug-in fits one version of clang only, so these are the places of Debian's version 14.
set(PRIVCALL_LLVM /usr/lib/llvm-14 CACHE PATH "The prefix of clang 14 and of its headers")
set(SEALED_CLANG "${PRIVCALL_LLVM}/bin/clang" CACHE INTERNAL "")

if(EXISTS "${SEALED_CLANG}" AND EXISTS "${PRIVCALL_LLVM}/include/clang/AST/Expr.h"
   AND EXISTS "${PRIVCALL_LLVM}/include/llvm/IR/Module.h")
  if(NOT CMAKE_CXX_COMPILER)
    unset(CMAKE_CXX_COMPILER CACHE) # one may have come since the last time
  endif()
  check_language(CXX)
  set(have_dependencies "${CMAKE_CXX_COMPILER}")
endif()
if(NOT have_dependencies)
  set(note "Sealed fields are left out: they need clang 14, its headers and a C++ compiler.")
  string(APPEND note " On Debian 12, scripts/install-deps sealed installs those.")
  if(PRIVCALL_TESTS)
    message(FATAL_ERROR "${note}")
  endif()
  message(STATUS "${note}")
  # The Makefile configures quietly.
  add_custom_target(sealed-left-out ALL COMMAND "${CMAKE_COMMAND}" -E echo "${note}" VERBATIM)
  return()
endif()
enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)

foreach(folder cipher runtime compiler riscv)
  add_subdirectory(${folder})
endforeach()
