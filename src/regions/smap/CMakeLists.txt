privcall_add_module(smap backend.c decoder.c entry.c probe.c threads.c monitor/code.c
                    monitor/faults.c monitor/files.c monitor/flags.c monitor/frames.c monitor/host.S
                    monitor/loop.c monitor/mappings.c monitor/nested.c monitor/options.c
                    monitor/plain_calls.c monitor/ranges.c monitor/regions.c monitor/robust.c
                    monitor/signals.c monitor/state.c monitor/system_calls.c monitor/tables.c
                    monitor/tasks.c monitor/vcpu.c monitor/vm.c)
target_link_libraries(privcall-smap PRIVATE privcall privcall-base privcall-codescan)
if(PRIVCALL_HAVE_ZYDIS)
  target_compile_definitions(privcall-smap PRIVATE PC_HAVE_ZYDIS)
endif()
