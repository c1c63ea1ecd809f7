#include "collector/doctor/doctor.h"
#include "collector/symbols/cache.h"
#include "collector/untraceable.h"

#include <stdio.h>
#include <string.h>

// The program that a script's first line names, even through env; otherwise NULL. For g_free.
static char *interpreter_of(const char *path) {
    char line[256] = "";
    FILE *file = fopen(path, "re");
    const bool is_script = file && fgets(line, sizeof line, file) && g_str_has_prefix(line, "#!");
    if (file)
        fclose(file);
    g_auto(GStrv) words = g_strsplit_set(is_script ? line + 2 : "", " \t\r\n", -1);
    for (char **word = words; *word; word++) {
        if (**word && **word != '-' && !strchr(*word, '=') && !g_str_has_suffix(*word, "/env"))
            return g_strdup(*word);
    }
    return nullptr;
}

static bool links(const struct elf_file *file, const char *library) {
    for (guint i = 0; i < file->needed->len; i++) {
        if (g_str_has_prefix(file->needed->pdata[i], library))
            return true;
    }
    return false;
}

static bool defines(struct elf_file *file, const char *name) {
    size_t count = 0;
    if (file->full) // The shim reads no separate debug file.
        symbol_table_find(file->full, name, true, &count);
    return count || elf_file_exports(file, name);
}

static bool holds_text(const struct elf_file *file, const char *text) {
    size_t size;
    const char *bytes = elf_rawfile(file->elf, &size);
    return bytes && memmem(bytes, size, text, strlen(text));
}

static void examine_libuv_program(GPtrArray *findings, struct elf_file *file) {
    const bool is_shared = links(file, "libuv.so");
    if (!is_shared && !defines(file, "uv_run")) {
        if (holds_text(file, "UV_THREADPOOL_SIZE"))
            findings_add(findings, GRADE_BROKEN, "program",
                         "%s has libuv built in and its symbols stripped, so it runs untraced.\n"
                         "Use a build that is not stripped, or one that links libuv.so.",
                         file->path);
        else
            findings_add(
                findings, GRADE_LIMITED, "program",
                "%s does not link libuv.\n"
                "It is traced only if it loads libuv later, or starts a program that does.",
                file->path);
        return;
    }
    findings_add(findings, GRADE_OK, "program", "%s %s", file->path,
                 is_shared ? "links libuv.so" : "has libuv built in");
    if (elf_file_dwarf(file))
        findings_add(findings, GRADE_OK, "culprits", "it has debug information");
    else
        findings_add(findings, GRADE_LIMITED, "culprits",
                     "it has no debug information, so culprits get no %s.\n"
                     "Build it with -g, or install its debug package.",
                     elf_file_full_table(file) ? "line" : "line, and maybe no name");
}

// An application that has Node built in takes other arguments, so it cannot be given a script.
static bool runs_scripts(const struct elf_file *file) {
    return g_str_has_prefix(file->soname, "node") &&
           (links(file, "libnode.so") || holds_text(file, "NODE_OPTIONS"));
}

static char *examine_file(GPtrArray *findings, const char *path) {
    struct symbols *symbols = symbols_open();
    struct elf_file *file = symbols_file(symbols, "/", path, path);
    const char *obstacle = preload_obstacle(path);
    const bool is_node = !obstacle && file && runs_scripts(file);
    if (obstacle)
        findings_add(findings, GRADE_BROKEN, "program", "%s %s", path, obstacle);
    else if (!file)
        findings_add(findings, GRADE_LIMITED, "program",
                     "%s cannot be read as a program, so nothing is known of it", path);
    else if (!is_node)
        examine_libuv_program(findings, file);
    elf_file_unref(file);
    symbols_close(symbols);
    return is_node ? g_strdup(path) : nullptr;
}

char *examine_program(GPtrArray *findings, const char *program) {
    g_autofree char *path = g_find_program_in_path(program);
    g_autofree char *interpreter = path ? interpreter_of(path) : nullptr;
    g_autofree char *binary = interpreter ? g_find_program_in_path(interpreter) : g_strdup(path);
    if (binary)
        return examine_file(findings, binary);
    findings_add(findings, GRADE_BROKEN, "program",
                 "%s is not found, or may not be run.\nCheck its name, its mode and $PATH.",
                 interpreter ? interpreter : program);
    return nullptr;
}
