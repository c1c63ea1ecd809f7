// A linker's name for a function, as a person would say it.
#pragma once

// Demangles, and drops parameters, template arguments and the compiler's suffixes. For g_free.
char *short_function_name(const char *symbol);
