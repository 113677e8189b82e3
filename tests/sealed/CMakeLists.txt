# As in the top tests/, whose support/ these folders may use.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
include_directories("${PROJECT_SOURCE_DIR}/tests")

file(GLOB lists CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */CMakeLists.txt)
foreach(list ${lists})
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
