# The vault runtime as ordinary code, so that the sanitizers can watch it.
add_library(test-vault-runtime STATIC)
target_link_libraries(test-vault-runtime PRIVATE privcall-vault PUBLIC test-sanitizers)

add_executable(unit-dispatch dispatch.c random_frames.c lane.c)
target_link_libraries(unit-dispatch PRIVATE test-harness test-vault-runtime)
