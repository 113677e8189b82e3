add_library(tools-common STATIC files.c json.c link_record.c list.c memory.c options.c
            other_tls.c progress.c replace.c secret_file.c strings.c)
target_compile_definitions(tools-common PRIVATE PC_VERSION="${PROJECT_VERSION}"
                           PC_BINDIR="${PRIVCALL_BINDIR}" PC_LIBDIR="${PRIVCALL_LIBDIR}"
                           PC_INCLUDEDIR="${PRIVCALL_INCLUDEDIR}")
target_include_directories(tools-common INTERFACE ..)
target_link_libraries(tools-common PRIVATE privcall-base)
# Without it, a vault's record of its libraries has no hashes.
if(PRIVCALL_HAVE_LIBCRYPTO_FOUND)
  target_link_libraries(tools-common PRIVATE PkgConfig::PRIVCALL_HAVE_LIBCRYPTO)
  target_compile_definitions(tools-common PRIVATE PC_HAVE_LIBCRYPTO)
endif()
# Few of the commands use libcrypto, and the others must not load it.
target_link_options(tools-common INTERFACE LINKER:--as-needed)
