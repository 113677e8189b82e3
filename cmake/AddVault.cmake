# privcall_add_vault(TARGET SOURCES file... [NAME name] [PKG_CONFIG name...]
#                    [LIBRARIES target|file...] [FLAGS flag...] [RING] [DEBUG_UNPROTECTED])
#
# Runs `privcall build`. A program that links TARGET gets the vault and libprivcall, and can include
# "name.h". The files are in CMAKE_CURRENT_BINARY_DIR/TARGET.vault. See docs/building.md.
cmake_policy(VERSION 3.21)

# Appends to `archives` what the linker needs for ITEM, and to `prerequisites` what must exist first.
function(_privcall_collect_library item)
  string(REGEX REPLACE "^\\$<LINK_ONLY:(.*)>$" "\\1" item "${item}")
  if(item IN_LIST visited OR item MATCHES "^::@|^$")
    return()
  endif()
  list(APPEND visited "${item}")

  if(TARGET "${item}")
    get_target_property(type "${item}" TYPE)
    if(type MATCHES "^(STATIC|UNKNOWN)_LIBRARY$")
      list(APPEND archives "$<TARGET_FILE:${item}>")
      list(APPEND prerequisites "$<TARGET_FILE:${item}>")
    elseif(NOT type STREQUAL INTERFACE_LIBRARY)
      message(FATAL_ERROR "privcall_add_vault(${target}): ${item} is of type ${type}, and a vault "
                          "links only STATIC and INTERFACE libraries")
    endif()
    get_property(needs TARGET "${item}" PROPERTY INTERFACE_LINK_LIBRARIES)
    foreach(need IN LISTS needs)
      _privcall_collect_library("${need}")
    endforeach()
  elseif(IS_ABSOLUTE "${item}")
    list(APPEND archives "${item}")
    list(APPEND prerequisites "${item}")
  elseif(item MATCHES "^-")
    list(APPEND archives "${item}")
  elseif(item MATCHES "^[A-Za-z0-9_.+-]+$")
    list(APPEND archives "-l${item}")
  else()
    message(FATAL_ERROR "privcall_add_vault(${target}): cannot follow the library `${item}`; define "
                        "it before the vault, or give its file instead")
  endif()
  foreach(result archives prerequisites visited)
    set(${result} "${${result}}" PARENT_SCOPE)
  endforeach()
endfunction()

# Sets `environment` so that the build finds the packages where CMake does now, with its
# CMAKE_PREFIX_PATH and PKG_CONFIG_PATH. The places are cached, as those of other libraries are.
function(_privcall_find_packages)
  find_package(PkgConfig QUIET)
  set(folders "")
  foreach(package IN LISTS ARGN)
    string(REGEX MATCH "^[^ <=>!]+" name "${package}")
    if(NOT PRIVCALL_HAVE_PC_${name})
      if(PKG_CONFIG_FOUND)
        pkg_get_variable(folder "${name}" pcfiledir)
      endif()
      if(NOT PKG_CONFIG_FOUND OR NOT folder)
        message(FATAL_ERROR "privcall_add_vault(${target}): cannot find `${name}` with pkg-config; "
                            "install both, or add the library's prefix to CMAKE_PREFIX_PATH")
      endif()
      list(JOIN folder " " folder)
      set(PRIVCALL_HAVE_PC_${name} "${folder}:$ENV{PKG_CONFIG_PATH}" CACHE INTERNAL "")
    endif()
    string(APPEND folders "${PRIVCALL_HAVE_PC_${name}}:")
  endforeach()
  string(JOIN " " program "${PKG_CONFIG_EXECUTABLE}" ${PKG_CONFIG_ARGN})
  set(environment "PKG_CONFIG=${program}" "PKG_CONFIG_PATH=${folders}")
  # A toolchain file sets these for CMake's own run alone.
  foreach(variable PKG_CONFIG_LIBDIR PKG_CONFIG_SYSROOT_DIR)
    if(DEFINED ENV{${variable}})
      list(APPEND environment "${variable}=$ENV{${variable}}")
    endif()
  endforeach()
  set(environment "${environment}" PARENT_SCOPE)
endfunction()

# Sets `compiler` to the words that CMake starts its own commands with, also when it cross-compiles.
function(_privcall_compiler_command language)
  set(prefix CMAKE_${language})
  string(STRIP "${${prefix}_COMPILER} ${${prefix}_COMPILER_ARG1}" words)
  set(${prefix}_COMPILER_SYSROOT "${CMAKE_SYSROOT}")
  foreach(setting TARGET EXTERNAL_TOOLCHAIN SYSROOT)
    if(${prefix}_COMPILER_${setting} AND ${prefix}_COMPILE_OPTIONS_${setting})
      string(APPEND words " ${${prefix}_COMPILE_OPTIONS_${setting}}${${prefix}_COMPILER_${setting}}")
    endif()
  endforeach()
  set(compiler "${words}" PARENT_SCOPE)
endfunction()

function(privcall_add_vault target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "RING;DEBUG_UNPROTECTED" "NAME" "SOURCES;PKG_CONFIG;LIBRARIES;FLAGS")
  if(DEFINED arg_UNPARSED_ARGUMENTS OR NOT DEFINED arg_SOURCES)
    message(FATAL_ERROR "usage: privcall_add_vault(TARGET SOURCES file... [NAME name] [PKG_CONFIG name...] "
                        "[LIBRARIES target|file...] [FLAGS flag...] [RING] [DEBUG_UNPROTECTED])")
  endif()
  if(NOT DEFINED arg_NAME)
    string(MAKE_C_IDENTIFIER "${target}" arg_NAME)
  endif()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.vault")
  set(output "${folder}/${arg_NAME}")

  add_library(${target} STATIC "${output}.o" "${output}.h")
  # The folder's options are for programs, but a debug build is part of one and shares its sanitizers.
  set(mode "")
  set(options "")
  if(arg_DEBUG_UNPROTECTED)
    set(mode --debug-unprotected)
    string(TOUPPER "${CMAKE_BUILD_TYPE}" configuration)
    separate_arguments(options UNIX_COMMAND "${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_${configuration}}")
    get_property(inherited TARGET ${target} PROPERTY COMPILE_OPTIONS)
    list(APPEND options ${inherited})
    list(FILTER options INCLUDE REGEX "^-f(no-)?sanitize")
  endif()
  if(arg_RING)
    list(APPEND mode --ring)
  endif()
  set_target_properties(${target} PROPERTIES COMPILE_OPTIONS "${options}" LINK_LIBRARIES "")
  target_include_directories(${target} INTERFACE "${folder}")
  if(NOT _privcall_vault_links_nothing)
    target_link_libraries(${target} INTERFACE privcall::privcall)
  endif()
  if(CMAKE_C_COMPILER_LOADED)
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C)
  else()
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  endif()

  set(sources "")
  foreach(source IN LISTS arg_SOURCES)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    list(APPEND sources "${source}")
  endforeach()

  foreach(result archives prerequisites visited)
    set(${result} "")
  endforeach()
  foreach(library IN LISTS arg_LIBRARIES)
    if(TARGET "${library}")
      target_include_directories(${target} PRIVATE
                                 "$<TARGET_PROPERTY:${library},INTERFACE_INCLUDE_DIRECTORIES>")
      target_compile_definitions(${target} PRIVATE
                                 "$<TARGET_PROPERTY:${library},INTERFACE_COMPILE_DEFINITIONS>")
    elseif(library MATCHES "\\.[ao]$")
      cmake_path(ABSOLUTE_PATH library NORMALIZE)
    else()
      message(FATAL_ERROR "privcall_add_vault(${target}): `${library}` is neither a target that is "
                          "defined yet nor a .a or .o file; a system library goes in PKG_CONFIG, or "
                          "in FLAGS as -lNAME")
    endif()
    _privcall_collect_library("${library}")
  endforeach()
  if(archives)
    set(archives -Wl,--start-group ${archives} -Wl,--end-group)
  endif()
  if(TARGET privcall-runtimes)
    list(APPEND prerequisites privcall-runtimes "$<TARGET_PROPERTY:privcall-runtimes,FILES>")
  endif()

  set(environment "")
  if(arg_PKG_CONFIG)
    _privcall_find_packages(${arg_PKG_CONFIG})
    list(TRANSFORM arg_PKG_CONFIG PREPEND --pkg-config=)
  endif()
  if(CMAKE_C_COMPILER)
    _privcall_compiler_command(C)
    list(APPEND environment "CC=${compiler}")
  endif()
  set(standard "")
  if(sources MATCHES "\\.(cpp|cc|cxx)(;|$)")
    if(NOT CMAKE_CXX_COMPILER_LOADED)
      message(FATAL_ERROR "privcall_add_vault(${target}): it has C++ sources; add CXX to project()")
    endif()
    _privcall_compiler_command(CXX)
    list(APPEND environment "CXX=${compiler}")
    set(year "$<TARGET_PROPERTY:${target},CXX_STANDARD>")
    set(standard "$<$<BOOL:${year}>:-std=gnu++${year}>")
  endif()
  # These generators add each depfile to the last, so a header that is gone would rebuild for ever.
  set(forget_old_inputs "")
  if(CMAKE_GENERATOR MATCHES "Makefiles")
    set(forget_old_inputs COMMAND "${CMAKE_COMMAND}" -E rm -f
                          "CMakeFiles/${target}.dir/compiler_depend.internal")
  endif()
  set(includes "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
  set(macros "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
  add_custom_command(
    OUTPUT "${output}.o" "${output}.h"
    COMMAND "${CMAKE_COMMAND}" -E env ${environment} ${CMAKE_CROSSCOMPILING_EMULATOR}
            "$<TARGET_FILE:privcall::cli>" build -o "${output}" --depfile "${output}.d"
            ${mode} ${arg_PKG_CONFIG} ${sources} -- ${_privcall_vault_flags} ${standard}
            "$<$<BOOL:${includes}>:-I$<JOIN:${includes},;-I>>" "$<$<BOOL:${macros}>:-D$<JOIN:${macros},;-D>>"
            "$<TARGET_PROPERTY:${target},COMPILE_OPTIONS>" ${archives} ${arg_FLAGS}
    ${forget_old_inputs}
    DEPENDS ${sources} "$<TARGET_FILE:privcall::cli>" ${prerequisites}
    DEPFILE "${output}.d"
    COMMENT "Building vault ${arg_NAME}"
    COMMAND_EXPAND_LISTS VERBATIM)
endfunction()
