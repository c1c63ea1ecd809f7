# What `cmake --install` installs, and the .deb and tarball that the target `package` makes of it.
set(manual_folder ${PROJECT_BINARY_DIR}/manual)
file(MAKE_DIRECTORY ${manual_folder})

function(install_manual format name destination)
  add_custom_command(OUTPUT ${manual_folder}/${name}
    COMMAND uvtrace manual ${format} > ${manual_folder}/${name} DEPENDS uvtrace)
  add_custom_target(manual_${format} ALL DEPENDS ${manual_folder}/${name})
  install(FILES ${manual_folder}/${name} DESTINATION ${destination})
endfunction()

install(TARGETS uvtrace shim)
install_manual(man uvtrace.1 ${CMAKE_INSTALL_MANDIR}/man1)
install_manual(bash uvtrace ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install_manual(fish uvtrace.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
if(CMAKE_INSTALL_PREFIX STREQUAL "/usr" AND EXISTS /etc/debian_version)
  install_manual(zsh _uvtrace ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
else()
  install_manual(zsh _uvtrace ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
endif()
install(FILES README.md TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY docs deploy TYPE DOC OPTIONAL PATTERN "*.py" EXCLUDE PATTERN __pycache__ EXCLUDE)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The uvtrace authors")
set(CPACK_PACKAGE_FILE_NAME uvtrace-${PROJECT_VERSION}-linux-x86_64)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "find what blocks a Node.js or libuv event loop")
set(CPACK_PACKAGE_DESCRIPTION
    "uvtrace records each iteration of an unchanged program's event loop. For\n"
    "every stall it names the phase, the function and line, and the cause.")
string(JOIN "" CPACK_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libmicrohttpd12) # Loaded only for --metrics.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "lttng-tools, nodejs, sqlite3")
include(CPack)
