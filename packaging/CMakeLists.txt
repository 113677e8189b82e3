install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/privcall" DESTINATION include)
privcall_install_pc(privcall.pc.in)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(privcall-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES privcall-config.cmake "${CMAKE_CURRENT_BINARY_DIR}/privcall-config-version.cmake"
              "${PROJECT_SOURCE_DIR}/cmake/AddVault.cmake"
        DESTINATION lib/cmake/privcall)

add_subdirectory(man)
add_subdirectory(completion)
