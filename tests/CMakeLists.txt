# Test programs land in tests/ of the build folder. The subfolders' own files go below
# tests/folders/, so that a program may be named after its folder.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
# The drivers copy programs to where an unprivileged user can run them.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

enable_language(CXX)
include_directories(. ../tools)

# The other folders use what support/ defines.
set(folders support base abi vault host/reliability host/stack backends/conformance backends/process
            backends/debug keys regions examples fuzz tools/audit)
if(PRIVCALL_MECHANISMS)
  list(APPEND folders codescan backends/ring backends/pkey tools/scan tools/rewrite)
endif()
if(TARGET privcall-sealed)
  list(APPEND folders sealed)
endif()
foreach(folder IN LISTS folders)
  add_subdirectory(${folder} folders/${folder})
endforeach()

# The tests of the Rust crate link it.
set_target_properties(privcall-keys-static PROPERTIES EXCLUDE_FROM_ALL OFF)
