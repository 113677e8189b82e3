file(GLOB sources CONFIGURE_DEPENDS *.c)
set(vaults test-fixture test-vault-other test-vault-doomed test-vault-crypto test-vault-objects
           test-vault-public)

add_executable(conformance ${sources})
target_link_libraries(conformance PRIVATE ${vaults} privcall)

add_executable(conformance-sanitized ${sources})
target_link_libraries(conformance-sanitized PRIVATE ${vaults} privcall-sanitized)
