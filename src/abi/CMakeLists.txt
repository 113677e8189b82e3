add_library(privcall-abi STATIC image_reader.c)
target_link_libraries(privcall-abi PRIVATE privcall-cpu-headers privcall-base)

# For the vault's side, which links nothing of the program's.
add_library(privcall-abi-headers INTERFACE)
