# One program for each thing that its tests need: an ordinary user, root, or a machine with swap.
file(GLOB user_sources CONFIGURE_DEPENDS user/*.c)
add_executable(process-user helper.c pretend_swap.c ${user_sources})
target_link_libraries(process-user PRIVATE test-fixture test-vault-public privcall)

# With the library built in, since the loader ignores $ORIGIN in a set-uid program.
file(GLOB root_sources CONFIGURE_DEPENDS root/*.c)
add_executable(process-root helper.c ${root_sources})
target_link_libraries(process-root PRIVATE test-fixture privcall-static)

add_executable(process-swap helper.c swap.c)
target_link_libraries(process-swap PRIVATE test-fixture privcall)

privcall_add_vault(test-vault-failing NAME failing SOURCES failures/vault.c
                   FLAGS -D_GNU_SOURCE -Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc,--wrap=free)
add_executable(process-whole-life failures/whole_life.c failures/program_heap.c pretend_swap.c
               ../../support/proc.c)
target_link_libraries(process-whole-life PRIVATE test-vault-failing privcall)

add_executable(process-fail-one failures/fail_one.c)
target_link_libraries(process-fail-one PRIVATE PkgConfig::SECCOMP)

# With the library built in, since the loader ignores $ORIGIN in a set-uid program.
add_executable(process-filtered sandboxes/filtered.c pretend_swap.c ../../support/proc.c)
target_link_libraries(process-filtered PRIVATE test-vault-probe privcall-static PkgConfig::SECCOMP)
