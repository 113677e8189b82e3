set(sealed "${PROJECT_SOURCE_DIR}/src/sealed")
foreach(folder attacks cipher riscv runtime)
  add_subdirectory(${folder})
endforeach()
