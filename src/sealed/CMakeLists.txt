include(CheckLanguage)
include(compiler/choose-clang.cmake)

if(sealed_clang)
  if(NOT CMAKE_CXX_COMPILER)
    unset(CMAKE_CXX_COMPILER CACHE) # one may have come since the last time
  endif()
  check_language(CXX)
  set(have_dependencies "${CMAKE_CXX_COMPILER}")
endif()
if(NOT have_dependencies)
  set(note "Sealed fields are left out: they need clang 14 to 19, its headers and a C++ compiler.")
  string(APPEND note " On Debian, scripts/install-deps sealed installs those.")
  # Whoever names a clang wants sealed fields.
  if(PRIVCALL_CLANG)
    message(FATAL_ERROR "${note} PRIVCALL_CLANG is '${PRIVCALL_CLANG}'.")
  endif()
  privcall_leave_out(sealed "${note}")
  return()
endif()
enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)

set(SEALED_CLANG "${sealed_clang}" CACHE INTERNAL "")
# The tests find it by this link.
file(CREATE_LINK "${sealed_clang}" "${CMAKE_CURRENT_BINARY_DIR}/clang" SYMBOLIC)

foreach(folder cipher runtime compiler riscv)
  add_subdirectory(${folder})
endforeach()
