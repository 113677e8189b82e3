privcall_add_module(ring host/area.c host/backend.c host/gate.S host/program.c host/step.c)
target_link_libraries(privcall-ring PRIVATE privcall privcall-base privcall-abi)

# A failure is not kept, since the 32-bit libraries may be installed later.
if(NOT PRIVCALL_HAVE_I386)
  unset(PRIVCALL_HAVE_I386 CACHE)
  include(CheckCSourceCompiles)
  set(CMAKE_REQUIRED_FLAGS "-m32 -fPIE")
  set(CMAKE_REQUIRED_LINK_OPTIONS -static-pie)
  check_c_source_compiles("#include <errno.h>\nint main(void) { return errno; }" PRIVCALL_HAVE_I386)
endif()

if(PRIVCALL_HAVE_I386)
  set(vault_sources vault/entry.S vault/fortify.c vault/main.c vault/memory.c vault/system_call.c
      vault/threads.c vault/time.c)
  # libc makes system calls before it has a thread pointer, and so before there is a canary.
  set_source_files_properties(vault/system_call.c vault/memory.c vault/threads.c
                              PROPERTIES COMPILE_OPTIONS -fno-stack-protector)
  privcall_add_runtime(i386 SOURCES ${vault_sources} FLAGS -m32 -fvisibility=hidden
                       LINK_FLAGS -Wl,--entry=pc_ring_start,--undefined=pc_ring_fortify)
  target_link_libraries(privcall-runtime-i386 PRIVATE privcall-vault privcall-refusals privcall-base-headers)
endif()
