# The shim looks for this symbol, and leaves a program that exports it untraced.
target_link_options(uvtrace PRIVATE "LINKER:--export-dynamic-symbol=uvtrace_untraced")
