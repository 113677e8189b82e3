# The extension module. pip builds it for a wheel, and the tests build it in python/ of their build.
if(PRIVCALL_WHY_NO_KEYS)
  message(FATAL_ERROR " ${PRIVCALL_WHY_NO_KEYS}.\n"
                      " On Debian, install libssl-dev, zlib1g-dev and libzstd-dev.")
endif()
if(SKBUILD)
  set(Python_INCLUDE_DIRS "${Python_INCLUDE_DIR}") # of the Python that runs pip
else()
  pkg_check_modules(Python QUIET python3>=3.11)
endif()
find_file(python_header Python.h PATHS ${Python_INCLUDE_DIRS} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
if(NOT python_header)
  message(FATAL_ERROR " Python.h is missing. On Debian, install python3-dev.")
endif()

set(package "${PROJECT_BINARY_DIR}/python/privcall")
add_library(privcall-python MODULE native.c)
target_include_directories(privcall-python SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_link_libraries(privcall-python PRIVATE privcall-keys-static)
# The program may load libprivcall too, as through the OpenSSL provider, so our copy is hidden.
target_link_options(privcall-python PRIVATE LINKER:--exclude-libs,ALL
                    LINKER:-z,now,-z,relro,-z,nodelete,-z,noexecstack)
set_target_properties(privcall-python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY "${package}")

if(SKBUILD)
  install(TARGETS privcall-python LIBRARY DESTINATION privcall COMPONENT python)
else()
  file(MAKE_DIRECTORY "${package}")
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/privcall" privcall/*.py)
  foreach(module IN LISTS modules)
    file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/privcall/${module}" "${package}/${module}" SYMBOLIC)
  endforeach()
endif()
