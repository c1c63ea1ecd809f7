# One program for each tests/unit/NAME.c, built by the target `unit_tests`. A test of the shim's
# own code includes the source file that it tests.
pkg_check_modules(cmocka IMPORTED_TARGET cmocka)
find_library(zydis Zydis)
if(cmocka_FOUND AND zydis)
  file(GLOB unit_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/unit/*.c)
  foreach(source IN LISTS unit_sources)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} EXCLUDE_FROM_ALL ${source})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
    target_link_libraries(${name} PRIVATE core PkgConfig::cmocka ${zydis})
    add_dependencies(unit_tests ${name})
  endforeach()
endif()
