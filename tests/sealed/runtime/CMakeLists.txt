add_executable(sealed-runtime-units access.c residue.c signals.c stall.c stops.c
               "${PROJECT_SOURCE_DIR}/tests/backends/process/helper.c")
target_include_directories(sealed-runtime-units PRIVATE "${sealed}/runtime")
target_link_libraries(sealed-runtime-units PRIVATE privcall-sealed test-fixture privcall)
target_link_options(sealed-runtime-units PRIVATE LINKER:-z,now)

add_executable(sealed-runtime-early early.c)
target_include_directories(sealed-runtime-early PRIVATE "${sealed}/runtime")
target_link_libraries(sealed-runtime-early PRIVATE privcall-sealed)
