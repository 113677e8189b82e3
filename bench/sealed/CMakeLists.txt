add_executable(sealed-bench main.c ../../tools/bench/samples.c)
target_include_directories(sealed-bench PRIVATE ../../src/sealed/runtime ../../tools/bench)
target_link_libraries(sealed-bench PRIVATE privcall-sealed sealed-qarma)
