#include "collector/symbols/owners.h"

#include <string.h>

#define V8_MARK "_ZN2v82V810GetVersionEv"

// clang-format off
static const char *const runtime_libraries[] = {
    "libc.", "libc-", "libm.", "libm-", "libmvec.", "libpthread", "libdl.", "librt.", "libresolv",
    "libnss_", "ld-linux", "ld-musl", "linux-vdso", "libstdc++.", "libc++", "libgcc_s.",
    "libatomic.", "libuv.", "libnode.", "libasan.", "libubsan.", "libtsan.", "libjemalloc.",
    "libtcmalloc", "libmimalloc", "liblttng-ust", nullptr};
static const char *const system_folders[] = {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", nullptr};
static const char *const standard_namespaces[] = {
    "std::", "__gnu_cxx::", "v8::", "Napi::", "Nan::", "__libc_", nullptr};
static const char *const standard_sources[] = {
    "/usr/include/c++/", "/usr/include/x86_64-linux-gnu/", "/usr/lib/gcc/", "/usr/lib/llvm",
    "/rustc/", nullptr};
// clang-format on

static bool starts_with_any(const char *text, const char *const *prefixes) {
    while (text && *prefixes) {
        if (g_str_has_prefix(text, *prefixes++))
            return true;
    }
    return false;
}

enum native_owner owner_by_name(const struct code_module *module) {
    const struct elf_file *file = module->file;
    if (g_str_has_prefix(file->soname, "libuvtrace"))
        return NATIVE_SHIM;
    if (starts_with_any(file->soname, runtime_libraries) || strcmp(file->soname, "node") == 0 ||
        strcmp(file->soname, "nodejs") == 0)
        return NATIVE_RUNTIME;
    if (!module->is_program &&
        (strstr(file->path, "/node_modules/") || starts_with_any(file->path, system_folders)))
        return NATIVE_DEPENDENCY;
    return NATIVE_APPLICATION;
}

static void mark_as_runtime(const struct layout *layout, const struct elf_file *file) {
    for (guint i = 0; i < layout->modules->len; i++) {
        struct code_module *module = layout->modules->pdata[i];
        if (module->owner == NATIVE_RUNTIME || module->owner == NATIVE_SHIM)
            continue;
        if (module->file == file || g_ptr_array_find_with_equal_func(
                                        file->needed, module->file->soname, g_str_equal, nullptr)) {
            module->owner = NATIVE_RUNTIME;
            mark_as_runtime(layout, module->file);
        }
    }
}

struct code_module *assign_owners(const struct layout *layout) {
    struct code_module *engine = nullptr, *program = nullptr;
    for (guint i = 0; i < layout->modules->len; i++) {
        struct code_module *module = layout->modules->pdata[i];
        module->owner = owner_by_name(module);
        if (module->is_copy)
            continue;
        if (module->is_program)
            program = module;
        if (!engine && elf_file_exports(module->file, V8_MARK))
            engine = module;
    }
    if (engine)
        mark_as_runtime(layout, engine->file);
    return engine ? engine : program;
}

static bool is_static_libuv(const struct code_module *module, const char *function) {
    struct symbol_table *table = elf_file_full_table(module->file);
    size_t count = 0;
    if (table && g_str_has_prefix(function, "uv_"))
        symbol_table_find(table, "uv_run", true, &count);
    return count > 0;
}

enum native_owner owner_of_frame(const struct code_module *module, const char *function,
                                 const char *source_file) {
    if (module->owner == NATIVE_SHIM)
        return NATIVE_SHIM;
    if (module->owner == NATIVE_RUNTIME || starts_with_any(source_file, standard_sources) ||
        starts_with_any(function, standard_namespaces))
        return NATIVE_RUNTIME;
    if (function && (strcmp(function, "_start") == 0 || is_static_libuv(module, function)))
        return NATIVE_RUNTIME;
    return module->owner;
}
