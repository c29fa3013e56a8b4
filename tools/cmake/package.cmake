# What `cmake --install` and `cpack -G DEB` deliver.

set(programs wqd wqdump wqctl wqperf)
set(etc ${PROJECT_SOURCE_DIR}/etc)

# A man page is the program's --help, followed by the sections in docs/man/.
foreach(program IN LISTS programs)
    set(page ${PROJECT_BINARY_DIR}/${program}.1)
    set(script ${CMAKE_CURRENT_LIST_DIR}/man-page)
    set(sections ${PROJECT_SOURCE_DIR}/docs/man/${program}.man)
    add_custom_command(OUTPUT ${page}.gz
                       COMMAND sh ${script} $<TARGET_FILE:${program}> ${sections} ${page}
                       DEPENDS ${program} ${script} ${script}.awk ${sections} VERBATIM)
    add_custom_target(man_${program} ALL DEPENDS ${page}.gz)

    install(TARGETS ${program} DESTINATION bin)
    install(FILES ${page}.gz DESTINATION share/man/man1)
    install(FILES etc/completions/wqd.bash DESTINATION share/bash-completion/completions
            RENAME ${program})
endforeach()

install(DIRECTORY docs/ DESTINATION share/doc/wqd PATTERN man EXCLUDE)
install(FILES etc/systemd/wqd.sysusers DESTINATION lib/sysusers.d RENAME wqd.conf)
configure_file(${CMAKE_CURRENT_LIST_DIR}/install.cmake.in install.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/install.cmake)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "wqd maintainers <maintainers@wqd.invalid>"
    CACHE STRING "Maintainer of the Debian package")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "durable work-queue server for AMQP 0-9-1")
set(CPACK_PACKAGE_DESCRIPTION
    "RabbitMQ's clients work with wqd unchanged. It syncs a message to disk before
confirming it, and hands unacknowledged work to another consumer after a crash.
The package holds the server and the tools wqctl, wqdump and wqperf.")
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian_changelog.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_DEPENDS adduser)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS etcd-server)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
    ${etc}/debian/conffiles ${etc}/debian/postinst ${etc}/debian/prerm ${etc}/debian/postrm)
include(CPack)
