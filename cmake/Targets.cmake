# The kinds of target in this tree. Each folder makes its own with these, and names what it needs
# with target_link_libraries(). tests/test_layout.py holds the includes to those names.

# Everything that is installed is bound at once, and stays loaded: a vault or a region may outlive
# the plug-in that opened it.
function(privcall_set_exports target version_script)
  cmake_path(ABSOLUTE_PATH version_script)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS "${version_script}")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${version_script}"
                      LINKER:-z,now,-z,relro,-z,nodelete,-z,noexecstack,--no-undefined)
endfunction()

# The other models of thread-local storage may call malloc, which fork handlers and regions must not.
set(_privcall_library_options -ftls-model=initial-exec -fno-semantic-interposition)

# privcall_add_part(NAME file...): the target privcall-NAME, which src/ links into libprivcall.
function(privcall_add_part name)
  add_library(privcall-${name} OBJECT ${ARGN})
  target_compile_options(privcall-${name} PRIVATE ${_privcall_library_options})
endfunction()

# privcall_add_module(NAME file...): the target privcall-NAME, which libprivcall loads on demand.
function(privcall_add_module name)
  add_library(privcall-${name} MODULE ${ARGN})
  target_compile_options(privcall-${name} PRIVATE ${_privcall_library_options})
  target_link_options(privcall-${name} PRIVATE LINKER:-Bsymbolic)
  privcall_set_exports(privcall-${name} "${PROJECT_SOURCE_DIR}/src/base/module.map")
  # It needs no run path, since the library is loaded before it.
  set_target_properties(privcall-${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name} SKIP_BUILD_RPATH ON
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${PRIVCALL_LIBDIR}/privcall/modules")
  install(TARGETS privcall-${name} LIBRARY DESTINATION ${PRIVCALL_LIBDIR}/privcall/modules)
endfunction()

# privcall_add_command(NAME file...): the program lib/privcall/privcall-NAME, for the CLI to run.
function(privcall_add_command name)
  add_executable(privcall-${name} ${ARGN})
  set_target_properties(privcall-${name} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${PRIVCALL_LIBDIR}/privcall"
                        INSTALL_RPATH "$ORIGIN/.." BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS privcall-${name} RUNTIME DESTINATION ${PRIVCALL_LIBDIR}/privcall)
endfunction()

# What privcall_add_vault waits for.
add_custom_target(privcall-runtimes)

# privcall_add_runtime(FLAVOUR SOURCES file... [FLAGS flag...] [LINK_FLAGS flag...])
#
# The target privcall-runtime-FLAVOUR: what `privcall build` links into a vault of that flavour,
# from lib/privcall/FLAVOUR.
function(privcall_add_runtime flavour)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;FLAGS;LINK_FLAGS")
  set(target privcall-runtime-${flavour})
  set(folder "${PROJECT_BINARY_DIR}/${PRIVCALL_LIBDIR}/privcall/${flavour}")
  set(common "${PROJECT_SOURCE_DIR}/src/vault")

  add_library(${target} STATIC ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE privcall-vault-random)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME runtime
                        ARCHIVE_OUTPUT_DIRECTORY "${folder}" POSITION_INDEPENDENT_CODE OFF)
  # No LTO, even if CFLAGS ask for it: a vault may be linked by another compiler.
  target_compile_options(${target} PRIVATE -fPIE -fno-lto -ffunction-sections -fdata-sections ${arg_FLAGS})

  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${common}/link.rsp")
  file(READ "${common}/link.rsp" link_flags)
  list(JOIN arg_LINK_FLAGS "\n" own_flags)
  file(CONFIGURE OUTPUT "${folder}/link.rsp" CONTENT "${link_flags}${own_flags}\n" @ONLY)
  configure_file("${common}/vault.ld" "${folder}/vault.ld" COPYONLY)

  set(files "${folder}/runtime.a" "${folder}/link.rsp" "${folder}/vault.ld")
  privcall_install_tool(FILES ${files} DESTINATION ${PRIVCALL_LIBDIR}/privcall/${flavour})
  add_dependencies(privcall-runtimes ${target})
  set_property(TARGET privcall-runtimes APPEND PROPERTY FILES ${files})
endfunction()

# As install(), for what builds vaults. A parent project's programs need only the library.
function(privcall_install_tool)
  if(PRIVCALL_TOOLS)
    install(${ARGN})
  endif()
endfunction()

# Says that a part is not built, and why. The tests need every part.
function(privcall_leave_out part note)
  if(PRIVCALL_TESTS)
    message(FATAL_ERROR "${note}\nThe tests cannot be built without that.")
  endif()
  message(STATUS "${note}")
  # The Makefile configures quietly.
  add_custom_target(${part}-left-out ALL COMMAND "${CMAKE_COMMAND}" -E echo "${note}" VERBATIM)
endfunction()
