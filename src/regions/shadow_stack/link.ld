/* GNU ld script. EXTERN takes the stubs even if the library comes before the objects. */
EXTERN(privcall_shadow_stack_needs_its_library)
INPUT(libprivcall-shadow-stack-stubs.a libprivcall-shadow-stack.so.0)
