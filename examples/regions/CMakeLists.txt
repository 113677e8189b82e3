# Each has a deliberate bug, and must never be installed.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

if(TARGET privcall-shadow-stack)
  add_executable(return-address return_address.c)
  target_link_libraries(return-address PRIVATE privcall-shadow-stack)
endif()

add_executable(code-pointers code_pointers.c)
target_link_libraries(code-pointers PRIVATE privcall)

pkg_check_modules(PRIVCALL_HAVE_SQLITE QUIET IMPORTED_TARGET sqlite3)
if(PRIVCALL_HAVE_SQLITE_FOUND)
  add_executable(closed-to-sqlite closed_to_sqlite.c)
  target_link_libraries(closed-to-sqlite PRIVATE privcall PkgConfig::PRIVCALL_HAVE_SQLITE)
endif()
