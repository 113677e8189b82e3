add_library(tools-build STATIC command.c compiler.c depfile.c elf_file.c flavour.c
            image.c names.c options.c output.c pkg_config.c routines.c scratch.c stubs.c)
target_link_libraries(tools-build PRIVATE tools-common privcall-cpu-headers privcall-base privcall-abi PkgConfig::LIBELF)
target_compile_definitions(tools-build PRIVATE PC_HAVE_MECHANISMS=$<BOOL:${PRIVCALL_MECHANISMS}>)
