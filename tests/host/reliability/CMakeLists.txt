privcall_add_vault(test-vault-load NAME load SOURCES vaults/load.c FLAGS -D_GNU_SOURCE)

add_executable(soak soak.c ../../support/proc.c)
target_link_libraries(soak PRIVATE test-vault-load privcall)

add_library(test-thread-sanitizer INTERFACE)
target_compile_options(test-thread-sanitizer INTERFACE -fsanitize=thread -O1)
target_link_options(test-thread-sanitizer INTERFACE -fsanitize=thread)

add_executable(races-host host_races.c)
test_compile_in(races-host ${test_library_parts})
target_link_libraries(races-host PRIVATE test-fixture test-thread-sanitizer)
target_link_options(races-host PRIVATE LINKER:--wrap=pc_registry_lock,--wrap=pc_registry_unlock,--wrap=clone)

add_executable(races-dispatch dispatch_races.c)
target_link_libraries(races-dispatch PRIVATE privcall-vault test-harness test-thread-sanitizer)
target_link_options(races-dispatch PRIVATE LINKER:--wrap=pc_setup_run)
