install(FILES privcall.sh DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions"
        RENAME privcall)
