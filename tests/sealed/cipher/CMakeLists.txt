add_executable(sealed-qarma-units units.c)
target_link_libraries(sealed-qarma-units PRIVATE sealed-qarma test-harness)

add_executable(sealed-qarma-secrets secrets.c)
target_link_libraries(sealed-qarma-secrets PRIVATE sealed-qarma)
