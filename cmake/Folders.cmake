# GNUInstallDirs, as PRIVCALL_BINDIR, PRIVCALL_LIBDIR and PRIVCALL_INCLUDEDIR. These are relative to
# the prefix, since the commands find each other from their own place, and a prefix can be moved.
include(GNUInstallDirs)
foreach(kind BINDIR LIBDIR INCLUDEDIR)
  set(folder "${CMAKE_INSTALL_${kind}}")
  if(IS_ABSOLUTE "${folder}")
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
  endif()
  cmake_path(NORMAL_PATH folder)
  string(REGEX REPLACE "/$" "" PRIVCALL_${kind} "${folder}")
  if(NOT folder MATCHES "^[A-Za-z0-9_][A-Za-z0-9_./+-]*$")
    message(FATAL_ERROR "CMAKE_INSTALL_${kind} is `${CMAKE_INSTALL_${kind}}`. It must be a folder below "
                        "the prefix ${CMAKE_INSTALL_PREFIX}, with only letters, digits and _./+- in it.")
  endif()
endforeach()

# The build folder has the installed layout, so the commands find their files the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${PRIVCALL_BINDIR}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${PRIVCALL_LIBDIR}")
set(headers "${PROJECT_BINARY_DIR}/${PRIVCALL_INCLUDEDIR}")
cmake_path(GET headers PARENT_PATH above_headers)
file(MAKE_DIRECTORY "${above_headers}")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/include" "${headers}" SYMBOLIC)
