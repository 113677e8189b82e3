privcall_add_command(run libcrypto.c main.c protectable.c trial.c)
target_link_libraries(privcall-run PRIVATE tools-common privcall-base privcall-error privcall-cpu-headers
                      PkgConfig::PRIVCALL_HAVE_LIBCRYPTO PkgConfig::PRIVCALL_HAVE_LIBSSL)
add_dependencies(privcall-run privcall-provider privcall-sessions)

set(folder "${PROJECT_BINARY_DIR}/${PRIVCALL_LIBDIR}/privcall")
configure_file(openssl.cnf "${folder}/openssl.cnf" COPYONLY)
install(FILES openssl.cnf DESTINATION ${PRIVCALL_LIBDIR}/privcall)
foreach(module oid_section stbl_section providers alg_section random engines ssl_conf)
  file(GENERATE OUTPUT "${folder}/run/${module}.cnf"
       CONTENT "${module} = \${ENV::PRIVCALL_RUN_${module}}\n")
  install(FILES "${folder}/run/${module}.cnf" DESTINATION ${PRIVCALL_LIBDIR}/privcall/run)
endforeach()
