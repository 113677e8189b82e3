if(NOT TARGET sealed-riscv)
  message(FATAL_ERROR "The RISC-V tests need lld, which `scripts/install-deps riscv` installs")
endif()

privcall_riscv_image(probe SCRIPT "${sealed}/riscv/supervisor.ld" SOURCES trial.S probe.c "${sealed}/riscv/board.c")

# The C model, for Python to call.
add_library(sealed-riscv-model MODULE "${sealed}/cipher/qarma.c")
set_target_properties(sealed-riscv-model PROPERTIES PREFIX "" OUTPUT_NAME model
                      LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(sealed-riscv sealed-riscv-model)
