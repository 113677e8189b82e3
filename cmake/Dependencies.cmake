# Finds the libraries. A missing one is named as pkg-config names it, which is the same on every system.
find_package(PkgConfig REQUIRED)

set(missing "")
macro(privcall_require_library prefix name)
  pkg_check_modules(${prefix} QUIET IMPORTED_TARGET ${name})
  if(NOT ${prefix}_FOUND)
    list(APPEND missing ${name})
  endif()
endmacro()

# Sets `missing_archive` to a static library that the package needs in a vault and lacks, if any.
function(privcall_find_missing_archive prefix)
  set(missing_archive "" PARENT_SCOPE)
  foreach(name IN LISTS ${prefix}_STATIC_LIBRARIES)
    unset(_privcall_archive)
    find_library(_privcall_archive "lib${name}.a" NO_CACHE
                 HINTS ${${prefix}_STATIC_LIBRARY_DIRS} ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES})
    if(NOT _privcall_archive)
      set(missing_archive "lib${name}.a" PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

# Without a libcrypto that a vault can link, PRIVCALL_WHY_NO_KEYS has the reason.
set(PRIVCALL_WHY_NO_KEYS "")
pkg_check_modules(PRIVCALL_HAVE_LIBCRYPTO QUIET IMPORTED_TARGET libcrypto>=3.0.8)
pkg_check_modules(PRIVCALL_HAVE_LIBSSL QUIET IMPORTED_TARGET libssl libcrypto)
if(NOT PRIVCALL_HAVE_LIBCRYPTO_FOUND)
  set(PRIVCALL_WHY_NO_KEYS "pkg-config cannot find libcrypto 3.0.8 or later")
else()
  privcall_find_missing_archive(PRIVCALL_HAVE_LIBCRYPTO)
  if(missing_archive)
    set(PRIVCALL_WHY_NO_KEYS "A vault links libcrypto statically, and ${missing_archive} is missing")
  elseif(NOT PRIVCALL_HAVE_LIBSSL_FOUND)
    set(PRIVCALL_WHY_NO_KEYS "pkg-config cannot find libssl")
  endif()
endif()

privcall_require_library(LIBELF libelf)
privcall_require_library(SECCOMP libseccomp)
if(PRIVCALL_TESTS)
  privcall_require_library(CMOCKA cmocka)
  privcall_require_library(LIBSSL "libssl;libcrypto")
endif()
if(missing)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR " pkg-config cannot find: ${missing}\n"
                      " Install the development files, or add their folder to PKG_CONFIG_PATH.\n"
                      " On Debian, `scripts/install-deps build` installs what the build needs.")
endif()
