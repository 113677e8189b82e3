set(file_reader bcrypt.c key_file.c openssh.c pbe.c pkcs12.c)

privcall_add_vault(keys-vault NAME key_vault SOURCES ${file_reader} cache.c decode.c deterministic.c
                   ec.c eddsa.c generate.c heap.c operations.c pkcs1.c post_quantum.c random.c
                   raw_key.c routines.c seal.c base64.c secret_file.c symmetric.c
                   PKG_CONFIG libcrypto FLAGS -D_GNU_SOURCE "-I${PROJECT_SOURCE_DIR}/src")
target_link_libraries(keys-vault INTERFACE keys-protocol)

# The session vault starts libcrypto in the same way.
add_library(keys-vault-headers INTERFACE)

# `privcall audit` reads a key file with the vault's own code, so the two agree on which key that is.
add_library(keys-file-reader STATIC ${file_reader})
target_link_libraries(keys-file-reader PUBLIC keys-protocol PkgConfig::PRIVCALL_HAVE_LIBCRYPTO)
