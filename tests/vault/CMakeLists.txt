# The vault runtime as ordinary code, so that the sanitizers can watch it.
add_library(test-vault-runtime STATIC ${PRIVCALL_VAULT_SOURCES})
target_link_libraries(test-vault-runtime PUBLIC test-sanitizers)

add_executable(unit-dispatch dispatch.c random_frames.c lane.c)
target_link_libraries(unit-dispatch PRIVATE test-harness test-vault-runtime)

add_executable(unit-image image.c)
target_link_libraries(unit-image PRIVATE test-fixture privcall-sanitized)
