#include "collector/environment.h"

#include "collector/rings_folder.h"
#include "schemas/names.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

// The loader splits LD_PRELOAD at spaces and colons and expands dollars, with no way to quote. The
// link stays afterwards, because a program that outlives us may still start others.
static char *loadable_path(const char *path, struct error *err) {
    if (!strpbrk(path, " :$"))
        return g_strdup(path);
    g_autofree char *folder = g_strdup_printf("/tmp/uvtrace-links-%u", geteuid());
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, path, -1);
    g_autofree char *name = g_strdelimit(g_path_get_basename(path), " :$", '_');
    g_autofree char *link = g_strdup_printf("%s/%.16s-%s", folder, digest, name);
    const int fd = open_private_folder(folder, err);
    if (fd < 0)
        return nullptr;
    close(fd);
    if (symlink(path, link) == 0 || errno == EEXIST)
        return g_steal_pointer(&link);
    error_set(err, "cannot preload %s through a link in %s: %s", path, folder, strerror(errno));
    return nullptr;
}

static void append_item(GString *list, char separator, const char *item) {
    if (list->len)
        g_string_append_c(list, separator);
    g_string_append(list, item);
}

static bool is_replaced(const char *library, const char *const *ours) {
    for (; *ours; ours++) {
        g_autofree char *name = g_path_get_basename(*ours);
        if (g_str_has_suffix(library, name))
            return true;
    }
    return false;
}

static GString *inherited_preloads(const char *const *left_out) {
    GString *list = g_string_new(nullptr);
    const char *inherited = getenv("LD_PRELOAD");
    g_auto(GStrv) theirs = g_strsplit_set(inherited ? inherited : "", " :", 0);
    for (char **library = theirs; *library; library++) {
        if (**library && !is_replaced(*library, left_out))
            append_item(list, ':', *library);
    }
    return list;
}

char **untraced_environment() {
    g_autoptr(GString) list = inherited_preloads((const char *const[]){"libuvtrace.so", nullptr});
    return list->len ? g_environ_setenv(g_get_environ(), "LD_PRELOAD", list->str, TRUE)
                     : g_environ_unsetenv(g_get_environ(), "LD_PRELOAD");
}

// The user's own stay first, as some must be. Another copy of one of ours is left out.
static char *preload_list(const char *const *ours, struct error *err) {
    g_autoptr(GString) list = inherited_preloads(ours);
    for (; *ours; ours++) {
        g_autofree char *path = loadable_path(*ours, err);
        if (!path)
            return nullptr;
        append_item(list, ':', path);
    }
    return g_strdup(list->str);
}

static char **without_features(char **environment, uint32_t features_off) {
    g_autoptr(GString) list = g_string_new(getenv("UVTRACE_WITHOUT"));
    for (uint32_t feature = 0; feature < FEATURE_COUNT; feature++) {
        if (features_off >> feature & 1)
            append_item(list, ',', feature_name(feature));
    }
    return features_off ? g_environ_setenv(environment, "UVTRACE_WITHOUT", list->str, TRUE)
                        : environment;
}

char **tracing_environment(const struct launch_options *options, struct error *err) {
    g_autofree char *preloads = preload_list(options->preloads, err);
    if (!preloads)
        return nullptr;
    char **environment = g_environ_setenv(g_get_environ(), "LD_PRELOAD", preloads, TRUE);
    for (const char *const *entry = options->environment; entry && *entry; entry++) {
        g_auto(GStrv) parts = g_strsplit(*entry, "=", 2);
        environment = g_environ_setenv(environment, parts[0], parts[1] ? parts[1] : "", TRUE);
    }
    return without_features(environment, options->features_off);
}
