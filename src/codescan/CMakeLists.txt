if(NOT PRIVCALL_CPU STREQUAL x86_64)
  add_library(privcall-codescan-find INTERFACE) # The audit then uses only its constants.
  return()
endif()

# The search for instruction bytes stands alone, since the audit uses it in every build.
add_library(privcall-codescan-find STATIC find.c)
if(NOT PRIVCALL_MECHANISMS)
  return()
endif()

add_library(privcall-codescan STATIC code.c decoder.c eh_frame.c object.c report.c rewrite.c
            segments.c unwind.c)
target_link_libraries(privcall-codescan PUBLIC privcall-codescan-find PRIVATE privcall-base)

# A failure is not kept, since Zydis may be installed later.
if(NOT PRIVCALL_HAVE_ZYDIS)
  unset(PRIVCALL_HAVE_ZYDIS CACHE)
  include(CheckIncludeFile)
  check_include_file(Zydis/Encoder.h PRIVCALL_HAVE_ZYDIS)
endif()
if(PRIVCALL_HAVE_ZYDIS)
  target_sources(privcall-codescan PRIVATE patch/equivalent.c patch/flow.c patch/patch.c
                 patch/references.c patch/trampoline.c)
  target_compile_definitions(privcall-codescan PRIVATE PC_HAVE_ZYDIS)
endif()
