if(PRIVCALL_WHY_NO_KEYS)
  privcall_leave_out(keys "${PRIVCALL_WHY_NO_KEYS}: privcall key and privcall run are left out")
  return()
endif()

# The headers of this folder, which both sides of the boundary include.
add_library(keys-protocol INTERFACE)

foreach(folder vault client openssl library pkcs11 service sessions/vault sessions/provider)
  add_subdirectory(${folder})
endforeach()
