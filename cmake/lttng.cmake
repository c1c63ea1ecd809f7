# The LTTng tracepoint provider, which the shim loads from its own folder when asked to.
pkg_check_modules(lttng_ust REQUIRED IMPORTED_TARGET lttng-ust>=2.13)
file(GLOB provider_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tracer/lttng/provider*.c)
add_library(lttng_provider MODULE ${provider_sources})
set_target_properties(lttng_provider PROPERTIES OUTPUT_NAME uvtrace-lttng C_VISIBILITY_PRESET hidden)
target_link_options(lttng_provider PRIVATE "LINKER:-z,now,-z,nodelete,--no-undefined,--as-needed")
target_link_libraries(lttng_provider PRIVATE PkgConfig::lttng_ust warnings)
install(TARGETS lttng_provider LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
