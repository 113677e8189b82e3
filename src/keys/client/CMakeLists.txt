# Its interface is key.h, secret.h, failure.h, generate.h and link.h, and for the key service also
# key_file.h and sealed_key.h. The vault is private, so no user can include the stubs.
add_library(keys-client STATIC connection.c environment.c failure.c generate.c key.c key_file.c link.c
            mailbox.c record.c sealed_key.c secret.c sealed_secret.c service.c service_socket.c source.c wait.c)
target_link_libraries(keys-client PUBLIC keys-protocol
                      PRIVATE keys-vault privcall-base privcall PkgConfig::PRIVCALL_HAVE_LIBCRYPTO)
