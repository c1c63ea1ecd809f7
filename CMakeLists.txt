cmake_minimum_required(VERSION 4.4)
project(uvtrace VERSION 0.1.0 LANGUAGES C ASM)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64)$")
  message(FATAL_ERROR "uvtrace runs only on Linux x86-64, and this is "
                      "${CMAKE_SYSTEM_NAME} ${CMAKE_SYSTEM_PROCESSOR}.")
endif()

if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_C_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "uvtrace needs GCC 16, and ${CMAKE_C_COMPILER} is ${CMAKE_C_COMPILER_VERSION}.")
endif()

option(UVTRACE_SHIM_ONLY "Build only libuvtrace.so, which needs no library but libc" OFF)
option(UVTRACE_SANITIZE "Build everything but the shim with ASan and UBSan" OFF)
option(UVTRACE_STRICT "Treat the compiler's warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include(GNUInstallDirs)
include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}=. --embed-dir=${PROJECT_SOURCE_DIR})

add_library(warnings INTERFACE)
target_compile_options(warnings INTERFACE
  -Wall -Wextra -Wshadow -Wconversion -Wmissing-prototypes -Wformat=2 -Wvla
  -Wundef -Wwrite-strings -Wno-missing-field-initializers $<$<BOOL:${UVTRACE_STRICT}>:-Werror>)

function(find_sources result)
  list(TRANSFORM ARGN APPEND /*.[cS] OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

find_sources(shim_sources tracer)
list(FILTER shim_sources EXCLUDE REGEX "/tracer/lttng/provider")
add_library(shim SHARED ${shim_sources})
set_target_properties(shim PROPERTIES OUTPUT_NAME uvtrace C_VISIBILITY_PRESET hidden)
# With -fno-tree-vectorize a word is stored as a word: packing events into vectors only costs.
target_compile_options(shim PRIVATE
  -ftls-model=initial-exec -fno-plt -fasynchronous-unwind-tables -fno-tree-vectorize)
target_link_options(shim PRIVATE
  "LINKER:-z,now,-z,nodelete,-z,noexecstack,-z,noseparate-code,--no-undefined,--as-needed")
target_link_libraries(shim PRIVATE warnings)

if(UVTRACE_SHIM_ONLY)
  return()
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET
  babeltrace2 glib-2.0 jansson libdw libelf libmicrohttpd libuv libzstd ncursesw sqlite3 yajl zlib)
find_library(iberty iberty REQUIRED)

find_sources(core_sources common schemas collector viewer)
add_library(core STATIC ${core_sources})
target_link_libraries(core PUBLIC PkgConfig::libraries ${iberty} m PRIVATE warnings)
target_link_options(core PUBLIC "LINKER:--as-needed")
target_compile_definitions(core PUBLIC UVTRACE_VERSION="${PROJECT_VERSION}")
if(UVTRACE_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(core PUBLIC ${sanitizers} -fno-omit-frame-pointer)
  target_link_options(core PUBLIC ${sanitizers})
endif()

find_sources(cli_sources cli)
add_executable(uvtrace ${cli_sources})
target_link_libraries(uvtrace PRIVATE core warnings)
file(RELATIVE_PATH shim_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(uvtrace PRIVATE UVTRACE_LIBRARY_FOLDER="${shim_from_bin}")

add_custom_target(unit_tests)
file(GLOB parts CONFIGURE_DEPENDS cmake/*.cmake)
foreach(part IN LISTS parts)
  include(${part})
endforeach()
