# Each flavour compiles these for itself.
add_library(privcall-vault INTERFACE)
target_sources(privcall-vault INTERFACE buffer.c call.c dispatch.c equal.c failure.c files.c
               libc_overrides.c setup.c)
target_link_libraries(privcall-vault INTERFACE privcall-base-headers privcall-abi-headers)

# Only a real vault can link this, since it needs the flags in link.rsp.
add_library(privcall-vault-random INTERFACE)
target_sources(privcall-vault-random INTERFACE random_device.c)
