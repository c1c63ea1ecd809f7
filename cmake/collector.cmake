# The shim looks for this symbol, and leaves a program that exports it untraced.
target_link_options(uvtrace PRIVATE "LINKER:--export-dynamic-symbol=uvtrace_untraced")
# At -O2 GCC leaves the loops that split words into planes, and those over text, unvectorised.
set_source_files_properties(${PROJECT_SOURCE_DIR}/schemas/chunk.c
  ${PROJECT_SOURCE_DIR}/collector/stacks/v8/heap.c ${PROJECT_SOURCE_DIR}/collector/stacks/v8/script.c
  PROPERTIES COMPILE_OPTIONS -O3)
