# These programs run only in the guest.
privcall_add_vault(test-vault-specimen NAME specimen SOURCES vault/specimen.c
                   FLAGS -msse2 "-I${PROJECT_SOURCE_DIR}/src")

add_executable(ring-checks checks/confinement.c checks/memory.c checks/registers.c
               checks/resources.c checks/specimen_fixture.c)
target_link_libraries(ring-checks PRIVATE test-fixture test-vault-specimen privcall-with-modules)

add_executable(ring-empty-call empty_call.c)
target_link_libraries(ring-empty-call PRIVATE test-vault-specimen privcall)

add_executable(ring-gate-storm gate_storm.c)
target_link_libraries(ring-gate-storm PRIVATE test-vault-specimen privcall)
