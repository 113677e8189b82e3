# What `privcall key` shares with the service.
add_library(keys-registry STATIC counts.c entry.c key_path.c registry.c)
target_link_libraries(keys-registry PUBLIC keys-client keys-protocol privcall-base-headers
                      PkgConfig::PRIVCALL_HAVE_LIBCRYPTO)

add_library(keys-service STATIC answers.c capability.c clients.c listeners.c requests.c secrets.c state.c
            transport.c)
target_link_libraries(keys-service PUBLIC keys-registry privcall)
