install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/privcall" DESTINATION ${PRIVCALL_INCLUDEDIR})
privcall_install_pc(privcall.pc.in)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(privcall-config-version.cmake COMPATIBILITY SameMajorVersion)
file(RELATIVE_PATH up_to_prefix "/${PRIVCALL_LIBDIR}/cmake/privcall" /)
configure_file(privcall-config.cmake.in privcall-config.cmake @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/privcall-config.cmake"
              "${CMAKE_CURRENT_BINARY_DIR}/privcall-config-version.cmake"
              "${PROJECT_SOURCE_DIR}/cmake/AddVault.cmake"
        DESTINATION ${PRIVCALL_LIBDIR}/cmake/privcall)

add_subdirectory(man)
add_subdirectory(completion)
