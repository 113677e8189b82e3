# Benchmarks for developers. `privcall bench`, which users run, is in tools/.
include_directories("${PROJECT_SOURCE_DIR}/tools")

add_subdirectory(scan)
if(TARGET privcall-provider)
  add_subdirectory(tls)
endif()
if(TARGET privcall-sealed)
  add_subdirectory(sealed)
endif()
