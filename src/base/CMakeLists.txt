# An archive, so that the library, each module and each command get only what they use.
add_library(privcall-base STATIC elf.c maps.c module.c settings.c write_signals.c)
target_compile_options(privcall-base PRIVATE ${_privcall_library_options})
target_link_libraries(privcall-base PUBLIC privcall-cpu-headers)

# A process has one record of the last error. Link this only where libprivcall is not linked.
privcall_add_part(error error.c)

# For the vault's side, which links nothing of the program's.
add_library(privcall-base-headers INTERFACE)
