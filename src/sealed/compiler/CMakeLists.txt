# It links to nothing, since the clang that loads it has all of LLVM.
add_library(sealed-plugin MODULE front.cpp back.cpp)
set_target_properties(sealed-plugin PROPERTIES
                      PREFIX "" OUTPUT_NAME sealed
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/privcall")
target_include_directories(sealed-plugin SYSTEM PRIVATE "${PRIVCALL_LLVM}/include")
# Nearly all the time goes into LLVM's headers, which must be read as LLVM itself was built.
target_compile_options(sealed-plugin PRIVATE -O1 -g0 -DNDEBUG -fno-rtti -fno-exceptions)

install(TARGETS sealed-plugin LIBRARY DESTINATION lib/privcall)
privcall_install_pc(privcall-sealed.pc.in)
