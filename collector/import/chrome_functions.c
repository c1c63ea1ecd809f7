#include "collector/import/chrome_functions.h"

#include <glib.h>
#include <string.h>

struct page_functions {
    GStringChunk *strings;
    GPtrArray *by_index;
    GHashTable *indexes; // Its keys are by_index's entries, so strings compare by address.
};

static guint hash_function(const void *key) {
    const struct page_function *function = key;
    return (g_direct_hash(function->name) * 31 + g_direct_hash(function->url)) * 31 +
           (guint)function->line;
}

static gboolean same_function(const void *first, const void *second) {
    const struct page_function *a = first, *b = second;
    return a->name == b->name && a->url == b->url && a->line == b->line;
}

struct page_functions *page_functions_open() {
    struct page_functions *functions = g_new(struct page_functions, 1);
    functions->strings = g_string_chunk_new(4096);
    functions->by_index = g_ptr_array_new_with_free_func(g_free);
    functions->indexes = g_hash_table_new(hash_function, same_function);
    page_function_index(functions, nullptr, nullptr, 0);
    return functions;
}

void page_functions_close(struct page_functions *functions) {
    if (!functions)
        return;
    g_hash_table_unref(functions->indexes);
    g_ptr_array_unref(functions->by_index);
    g_string_chunk_free(functions->strings);
    g_free(functions);
}

char *page_url(const char *url) {
    if (g_str_has_prefix(url, "data:") || g_str_has_prefix(url, "javascript:"))
        return g_strndup(url, strcspn(url, ":") + 1);
    GString *kept = g_string_new_len(url, (gssize)strcspn(url, "?#"));
    const char *scheme_end = strstr(kept->str, "://");
    const char *host = scheme_end ? scheme_end + strlen("://") : nullptr;
    const char *user_end = host ? memrchr(host, '@', strcspn(host, "/")) : nullptr;
    if (user_end)
        g_string_erase(kept, host - kept->str, user_end + 1 - host);
    return g_string_free(kept, false);
}

uint32_t page_function_index(struct page_functions *functions, const char *name, const char *url,
                             int32_t line) {
    g_autofree char *kept_url = page_url(url ? url : "");
    const struct page_function function = {
        g_string_chunk_insert_const(functions->strings, name ? name : ""),
        g_string_chunk_insert_const(functions->strings, kept_url), MAX(line, 0)};
    void *index;
    if (g_hash_table_lookup_extended(functions->indexes, &function, nullptr, &index))
        return GPOINTER_TO_UINT(index);
    void *copy = g_memdup2(&function, sizeof function);
    g_hash_table_insert(functions->indexes, copy, GUINT_TO_POINTER(functions->by_index->len));
    g_ptr_array_add(functions->by_index, copy);
    return functions->by_index->len - 1;
}

const struct page_function *page_function_at(const struct page_functions *functions,
                                             uint32_t index) {
    return g_ptr_array_index(functions->by_index, index);
}
