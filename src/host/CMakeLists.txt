privcall_add_part(host call.c failure.c fork.c lanes.c lifetime.c line.c prompt.c registry.c
                  request.c standby.c vault.c watch.c)
target_link_libraries(privcall-host PUBLIC privcall-base privcall-abi)
