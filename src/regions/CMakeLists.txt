privcall_add_part(regions fork.c handles.c memory.c mprotect.c pkey.c protection_keys.c region.c)
target_link_libraries(privcall-regions PRIVATE privcall-base)

if(PRIVCALL_MECHANISMS)
  add_subdirectory(smap)
endif()
if(PRIVCALL_TOOLS)
  add_subdirectory(shadow_stack)
endif()
