# privcall_add_fuzzer(NAME SOURCES file... [FLAGS flag...] [LIBRARIES flag...])
#
# Builds NAME.c and the SOURCES, which are relative to the top, into tests/fuzz-NAME. libFuzzer needs
# clang, whichever compiler builds the rest. `run` takes the first inputs from seeds/NAME.py.
find_program(PRIVCALL_FUZZ_CLANG clang REQUIRED)

function(privcall_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;FLAGS;LIBRARIES")
  set(program "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/fuzz-${name}")
  set(clang "${PRIVCALL_FUZZ_CLANG}" -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
            -fprofile-instr-generate -fcoverage-mapping)

  set(objects "")
  foreach(source tests/fuzz/${name}.c ${arg_SOURCES})
    string(MAKE_C_IDENTIFIER "${name}-${source}" stem)
    set(object "${CMAKE_CURRENT_BINARY_DIR}/${stem}.o")
    add_custom_command(
      OUTPUT "${object}" DEPENDS "${PROJECT_SOURCE_DIR}/${source}" DEPFILE "${object}.d"
      COMMAND ${clang} -Wall -Wextra -Werror -D_GNU_SOURCE "-I${PROJECT_SOURCE_DIR}/include"
              "-I${PROJECT_SOURCE_DIR}/src" "-I${PROJECT_SOURCE_DIR}/tools" "-I${PROJECT_SOURCE_DIR}/tests"
              ${arg_FLAGS}
              -MD -MF "${object}.d" -c "${PROJECT_SOURCE_DIR}/${source}" -o "${object}"
      COMMENT "Building ${source} for fuzz-${name}" VERBATIM)
    list(APPEND objects "${object}")
  endforeach()
  add_custom_command(OUTPUT "${program}" DEPENDS ${objects}
                     COMMAND ${clang} -o "${program}" ${objects} ${arg_LIBRARIES} VERBATIM)
  add_custom_target(fuzz-${name} ALL DEPENDS "${program}")
endfunction()

privcall_add_fuzzer(frame SOURCES src/vault/dispatch.c src/vault/call.c src/vault/buffer.c src/vault/files.c
                    src/vault/failure.c)
privcall_add_fuzzer(link SOURCES src/keys/client/link.c LIBRARIES -lcrypto)
privcall_add_fuzzer(bundle SOURCES src/keys/pkcs11/bundle.c src/keys/client/failure.c src/keys/client/link.c
                    LIBRARIES -lcrypto)
privcall_add_fuzzer(key_file LIBRARIES -lcrypto
                    SOURCES src/keys/vault/key_file.c src/keys/vault/openssh.c src/keys/vault/pbe.c
                            src/keys/vault/pkcs12.c)
privcall_add_fuzzer(service LIBRARIES -lcrypto -Wl,--wrap=pc_transport_take_posted
                    SOURCES src/keys/service/requests.c src/keys/service/answers.c src/keys/service/capability.c
                            src/keys/service/clients.c src/keys/service/entry.c src/keys/service/registry.c
                            src/keys/service/transport.c src/keys/client/service.c src/keys/client/mailbox.c
                            src/keys/client/failure.c src/keys/client/wait.c)
privcall_add_fuzzer(memory LIBRARIES -lcrypto
                    SOURCES tools/status/files.c tools/status/keys.c tools/status/openssh.c tools/status/scan.c
                            tools/common/memory.c tools/common/strings.c)
privcall_add_fuzzer(secret LIBRARIES -lcrypto
                    SOURCES src/keys/vault/secret_file.c src/keys/vault/symmetric.c src/keys/vault/base64.c
                            src/vault/equal.c)
privcall_add_fuzzer(padding SOURCES src/keys/vault/pkcs1.c LIBRARIES -lcrypto)
if(NOT PRIVCALL_MECHANISMS)
  return()
endif()
privcall_add_fuzzer(short_call SOURCES src/backends/pkey/vault/short_call.c src/vault/buffer.c src/vault/call.c
                                       src/vault/failure.c src/vault/setup.c)
privcall_add_fuzzer(image SOURCES src/abi/image_reader.c src/base/elf.c src/base/error.c src/backends/ring/host/program.c)
privcall_add_fuzzer(elf FLAGS -DPC_HAVE_ZYDIS LIBRARIES -lelf
                    SOURCES tools/scan/contents.c tools/scan/symbols.c tools/common/memory.c
                            tools/scan/report.c tools/scan/search.c
                            src/codescan/decoder.c src/codescan/eh_frame.c src/codescan/find.c src/codescan/object.c
                            src/codescan/segments.c tools/common/json.c src/base/elf.c src/base/error.c)
