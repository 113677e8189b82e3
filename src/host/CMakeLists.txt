privcall_add_part(host call.c lanes.c registry.c request.c standby.c vault.c watch.c)
target_link_libraries(privcall-host PUBLIC privcall-base privcall-abi)
