# One program for each tests/fuzz/NAME.c. With UVTRACE_FUZZ, which takes clang, libFuzzer drives it;
# otherwise a plain driver does, as one of the unit tests.
option(UVTRACE_FUZZ "Build the fuzz targets with libFuzzer" OFF)
set(harness ${PROJECT_SOURCE_DIR}/tests/fuzz/harness)
add_library(fuzz_harness OBJECT EXCLUDE_FROM_ALL ${harness}/fuzz.c ${harness}/readers.c)
target_link_libraries(fuzz_harness PUBLIC core warnings)
if(UVTRACE_FUZZ)
  target_sources(fuzz_harness PRIVATE ${harness}/libfuzzer.c)
  target_compile_options(core PUBLIC -fsanitize=fuzzer-no-link)
  target_link_options(fuzz_harness PUBLIC -fsanitize=fuzzer)
else()
  target_sources(fuzz_harness PRIVATE ${harness}/plain.c)
endif()

file(GLOB fuzz_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/fuzz/*.c)
foreach(source IN LISTS fuzz_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${source})
  set_target_properties(fuzz_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_harness)
  add_dependencies(unit_tests fuzz_${name})
endforeach()
