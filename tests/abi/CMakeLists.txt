add_executable(unit-image image.c)
target_link_libraries(unit-image PRIVATE test-fixture privcall-sanitized)
