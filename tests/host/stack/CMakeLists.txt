add_executable(stack-library library.c)
target_link_libraries(stack-library PRIVATE test-vault-probe privcall)
