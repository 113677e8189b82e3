# Modules and debug builds share private structs with the library. Each records this hash of the
# headers, and is refused by a library whose structs may differ.
file(GLOB headers CONFIGURE_DEPENDS cpu/*/*.h base/*.h abi/*.h host/*.h regions/*.h
     ../include/privcall/*.h ../include/privcall/detail/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
set(headers_hash ${PROJECT_VERSION})
foreach(header IN LISTS headers)
  file(READ "${header}" text)
  string(SHA256 headers_hash "${headers_hash}${text}")
endforeach()
string(SUBSTRING ${headers_hash} 0 12 headers_hash)

# In the order of the layers. A folder includes only what stands before it.
foreach(folder cpu base abi codescan host vault regions backends)
  add_subdirectory(${folder})
endforeach()

set(parts cpu error host regions process debug backends)
list(TRANSFORM parts PREPEND privcall-)
add_library(privcall SHARED)
target_link_libraries(privcall PRIVATE ${parts})
target_include_directories(privcall INTERFACE "${PROJECT_SOURCE_DIR}/include")
target_link_options(privcall PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(privcall PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 PARTS "${parts}")
configure_file(exports.map.in exports.map @ONLY)
privcall_set_exports(privcall "${CMAKE_CURRENT_BINARY_DIR}/exports.map")

if(NOT PRIVCALL_TOOLS)
  install(TARGETS privcall LIBRARY DESTINATION ${PRIVCALL_LIBDIR} NAMELINK_SKIP)
  return()
endif()
install(TARGETS privcall LIBRARY DESTINATION ${PRIVCALL_LIBDIR})
add_subdirectory(keys)
if(PRIVCALL_MECHANISMS AND PRIVCALL_SEALED)
  add_subdirectory(sealed)
endif()
