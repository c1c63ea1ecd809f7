#include "cli/installation.h"

#include <glib.h>
#include <unistd.h>

char *find_own_library(const char *name, struct error *err) {
    g_autofree char *program = g_file_read_link("/proc/self/exe", nullptr);
    if (!program) {
        error_set(err, "cannot find %s: /proc is not mounted", name);
        return nullptr;
    }
    g_autofree char *beside = g_path_get_dirname(program);
    g_autofree char *installed = g_canonicalize_filename(UVTRACE_LIBRARY_FOLDER, beside);
    const char *const folders[] = {beside, installed};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *path = g_build_filename(folders[i], name, nullptr);
        if (access(path, R_OK) == 0)
            return g_steal_pointer(&path);
    }
    error_set(err, "cannot find %s in %s or %s.\nInstall uvtrace again.", name, beside, installed);
    return nullptr;
}
