# Each target that includes cpu/cpu.h names this one.
add_library(privcall-cpu-headers INTERFACE)

privcall_add_part(cpu ${PRIVCALL_CPU}/keeper.S)
