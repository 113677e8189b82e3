# privcall_install_pc(NAME.pc.in)
#
# Installs LIBDIR/pkgconfig/NAME.pc. The template may use @prefix@, @libdir@, @includedir@, @version@
# and @run_path@. They are filled in when installing, since only then is the prefix known.
function(privcall_install_pc template)
  cmake_path(ABSOLUTE_PATH template)
  cmake_path(GET template STEM LAST_ONLY name)
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/write-pc.cmake.in" "write-${name}.cmake" @ONLY)
  install(SCRIPT "${CMAKE_CURRENT_BINARY_DIR}/write-${name}.cmake")
endfunction()
