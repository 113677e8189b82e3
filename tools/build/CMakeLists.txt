add_library(tools-build STATIC command.c compiler.c depfile.c elf_file.c flavour.c
            image.c names.c options.c output.c pkg_config.c routines.c scratch.c stubs.c)
target_link_libraries(tools-build PRIVATE tools-common privcall-cpu-headers privcall-base privcall-abi PkgConfig::LIBELF)
target_compile_definitions(tools-build PRIVATE PC_HAVE_MECHANISMS=$<BOOL:${PRIVCALL_MECHANISMS}>)

target_sources(tools-build PRIVATE bindings/go.c bindings/methods.c bindings/package.c
               bindings/python.c bindings/rust.c)
# Each template NAME.in becomes NAME.inc, which holds its bytes and a NUL as a list of numbers.
foreach(name go/vault.go python/__init__.py python/py.typed rust/Cargo.toml rust/build.rs rust/lib.rs)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS bindings/${name}.in)
  file(READ bindings/${name}.in digits HEX)
  string(REGEX REPLACE ".." "0x\\0," numbers "${digits}")
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "${numbers}0\n")
endforeach()
target_include_directories(tools-build PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
