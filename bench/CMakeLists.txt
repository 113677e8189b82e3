# Benchmarks for developers. `privcall bench`, which users run, is in tools/.
include_directories("${PROJECT_SOURCE_DIR}/tools")

if(PRIVCALL_CPU STREQUAL x86_64)
  add_subdirectory(scan)
endif()
if(TARGET privcall-provider)
  add_subdirectory(tls)
endif()
if(TARGET privcall-sealed)
  add_subdirectory(sealed)
endif()
