# Each flavour compiles these for itself.
add_library(privcall-vault INTERFACE)
target_sources(privcall-vault INTERFACE buffer.c call.c dispatch.c equal.c failure.c files.c
               libc_overrides.c setup.c)
target_link_libraries(privcall-vault INTERFACE privcall-base-headers privcall-abi-headers)
