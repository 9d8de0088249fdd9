# What `cmake --install` and the Debian package hold. Every path is relative to the prefix.
include(GNUInstallDirs)
set(data ${CMAKE_INSTALL_DATADIR}/rondo)

install(TARGETS rondo)
install(DIRECTORY proto examples DESTINATION ${data}
        FILES_MATCHING PATTERN *.proto PATTERN *.py PATTERN __pycache__ EXCLUDE)
install(DIRECTORY deploy/prometheus deploy/grafana deploy/postgres DESTINATION ${data})
install(FILES deploy/rondo.ini DESTINATION ${data})
install(FILES deploy/systemd/rondo.service DESTINATION lib/systemd/system)
install(FILES deploy/completion.bash RENAME rondo
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)

# The man page comes from running the program, which a build alone should never have to do.
install(CODE "execute_process(COMMAND \"${PROJECT_SOURCE_DIR}/cmake/manual.sh\" \"$<TARGET_FILE:rondo>\"
                              OUTPUT_FILE \"${PROJECT_BINARY_DIR}/rondo.1\"
                              COMMAND_ERROR_IS_FATAL ANY)")
install(FILES ${PROJECT_BINARY_DIR}/rondo.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Rondo project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "recurring form submissions")
set(CPACK_PACKAGE_DESCRIPTION "Rondo reads form entries from Kafka, keeps their schedules in Redis,
and submits each one again when it is due.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "tzdata, ca-certificates")
# Debian 13 moved the zones' older names, such as Asia/Calcutta, to a package of their own.
cmake_host_system_information(RESULT release QUERY DISTRIB_VERSION_ID)
if(NOT release STREQUAL 12)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", tzdata-legacy")
endif()
# `rondo dev` starts a Redis of its own.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS redis-server)
include(CPack)
