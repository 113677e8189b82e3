add_executable(unit-maps maps.c "${PROJECT_SOURCE_DIR}/src/base/maps.c")
target_link_libraries(unit-maps PRIVATE test-harness test-sanitizers)
