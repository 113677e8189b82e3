privcall_add_vault(sessions-vault NAME session_vault SOURCES exchange.c kdf.c records.c schedule.c start.c wrap.c
                   ../../vault/heap.c ../../vault/random.c
                   PKG_CONFIG libcrypto FLAGS -D_GNU_SOURCE "-I${PROJECT_SOURCE_DIR}/src")
target_link_libraries(sessions-vault INTERFACE keys-protocol keys-vault-headers)
