# The tests build the simulator through src/sealed/hardware/evaluate. This only gives clang-tidy the
# engine's header and a command for the driver.
find_program(PRIVCALL_VERILATOR verilator REQUIRED)
execute_process(COMMAND "${PRIVCALL_VERILATOR}" --getenv VERILATOR_ROOT OUTPUT_VARIABLE verilator_root
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
file(GLOB design CONFIGURE_DEPENDS "${sealed}/hardware/*.sv")
add_custom_command(OUTPUT Vcrypto_engine.h DEPENDS ${design}
                   COMMAND "${PRIVCALL_VERILATOR}" --cc --no-skip-identical --Mdir . --top-module
                           crypto_engine ${design} VERBATIM)
add_custom_target(sealed-engine-header ALL DEPENDS Vcrypto_engine.h)

add_library(sealed-engine-driver OBJECT EXCLUDE_FROM_ALL "${sealed}/hardware/simulation/main.cpp")
add_dependencies(sealed-engine-driver sealed-engine-header)
set_target_properties(sealed-engine-driver PROPERTIES CXX_STANDARD 20)
target_compile_definitions(sealed-engine-driver PRIVATE ENTRIES=8)
target_include_directories(sealed-engine-driver SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}"
                           "${verilator_root}/include" "${verilator_root}/include/vltstd")
target_link_libraries(sealed-engine-driver PRIVATE sealed-qarma)
