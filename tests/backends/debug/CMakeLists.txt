# The conformance tests once more, on a debug build of their vault.
file(GLOB probe_sources CONFIGURE_DEPENDS ../../support/vaults/probe_*.c)
privcall_add_vault(test-vault-probe-debug NAME probe DEBUG_UNPROTECTED SOURCES ${probe_sources}
                   FLAGS -D_GNU_SOURCE)
privcall_add_vault(test-vault-public-debug NAME public DEBUG_UNPROTECTED
                   SOURCES ../../support/vaults/public.c FLAGS -D_GNU_SOURCE)

set(suites arguments buffers error_text files lines public_bytes random_device streams terminal setup
    fork threads)
list(TRANSFORM suites REPLACE ".+" "../conformance/\\0.c")
add_executable(conformance-debug ${suites} debug_setting.c ../../support/fixture.c ../../support/secret.c)
target_link_libraries(conformance-debug PRIVATE test-harness test-vault-probe-debug test-vault-other
                      test-vault-public-debug privcall)
