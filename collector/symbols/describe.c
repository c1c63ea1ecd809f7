#include "collector/symbols/describe.h"

#include "collector/symbols/owners.h"

#include <dwarf.h>

enum { MAX_INLINED_DEPTH = 64 };

struct lookup {
    struct symbols *symbols;
    const struct code_module *module;
    Dwarf_Addr address;
    Dwarf_Die unit;  // Has the line table.
    Dwarf_Die scope; // The function, inlined or not, that is being described.
};

// .debug_aranges would be quicker, but Clang leaves it out.
static bool find_unit(struct lookup *lookup, Dwarf *dwarf, Dwarf_Die *entries) {
    uint8_t type;
    for (Dwarf_CU *unit = nullptr;
         dwarf_get_units(dwarf, unit, &unit, nullptr, &type, &lookup->unit, nullptr) == 0;) {
        if (dwarf_haspc(&lookup->unit, lookup->address) <= 0)
            continue;
        *entries = lookup->unit;
        return type != DW_UT_skeleton || // Its entries are in a .dwo file.
               dwarf_cu_info(unit, nullptr, nullptr, nullptr, entries, nullptr, nullptr, nullptr) ==
                   0;
    }
    return false;
}

static int match_function(Dwarf_Die *function, void *data) {
    struct lookup *lookup = data;
    if (dwarf_haspc(function, lookup->address) <= 0)
        return DWARF_CB_OK;
    lookup->scope = *function;
    return DWARF_CB_ABORT;
}

static bool find_inlined_call(const struct lookup *lookup, Dwarf_Die *call) {
    Dwarf_Die parent = lookup->scope;
    for (int more = dwarf_child(&parent, call); more == 0;) {
        if (dwarf_haspc(call, lookup->address) <= 0) {
            more = dwarf_siblingof(call, call);
        } else if (dwarf_tag(call) == DW_TAG_inlined_subroutine) {
            return true;
        } else {
            parent = *call;
            more = dwarf_child(&parent, call);
        }
    }
    return false;
}

static const char *name_of(const struct lookup *lookup, Dwarf_Die *function) {
    Dwarf_Attribute attribute;
    const char *linkage =
        dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    return symbols_keep_name(lookup->symbols, linkage ? linkage : dwarf_diename(function));
}

static void set_place(struct lookup *lookup, struct native_frame *frame, const char *file,
                      uint64_t line) {
    if (!file || !line)
        return;
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(&lookup->unit, DW_AT_comp_dir, &attribute));
    g_autofree char *path =
        g_path_is_absolute(file) || (folder && g_path_is_absolute(folder))
            ? g_canonicalize_filename(file, folder && *folder == '/' ? folder : "/")
            : g_strdup(file);
    frame->file = symbols_keep_text(lookup->symbols, path);
    frame->line = (uint32_t)line;
}

static void set_place_of_call(struct lookup *lookup, struct native_frame *frame, Dwarf_Die *call) {
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) == 0 &&
        dwarf_getsrcfiles(&lookup->unit, &files, nullptr) == 0)
        set_place(lookup, frame, dwarf_filesrc(files, file, nullptr, nullptr), line);
}

static void set_place_of_address(struct lookup *lookup, struct native_frame *frame) {
    Dwarf_Line *row = dwarf_getsrc_die(&lookup->unit, lookup->address);
    int line;
    if (row && dwarf_lineno(row, &line) == 0 && line > 0)
        set_place(lookup, frame, dwarf_linesrc(row, nullptr, nullptr), (uint64_t)line);
}

static const struct native_frame *keep(const struct lookup *lookup, struct native_frame *frame) {
    frame->owner =
        owner_of_frame(lookup->module, frame->function, frame->line ? frame->file : nullptr);
    return symbols_keep_frame(lookup->symbols, frame);
}

// Goes from the function inward through the calls inlined into it, and leaves the last in `frame`.
static void add_source(struct lookup *lookup, Dwarf *dwarf, struct native_frame *frame) {
    Dwarf_Die entries, call;
    if (!find_unit(lookup, dwarf, &entries))
        return;
    if (dwarf_getfuncs(&entries, match_function, lookup, 0) > 0) {
        const char *module_path = frame->file;
        if (!frame->function)
            frame->function = name_of(lookup, &lookup->scope);
        for (int depth = 0; find_inlined_call(lookup, &call); depth++) {
            set_place_of_call(lookup, frame, &call);
            if (depth == MAX_INLINED_DEPTH)
                return;
            const struct native_frame *caller = keep(lookup, frame);
            *frame =
                (struct native_frame){name_of(lookup, &call), module_path, .inlined_into = caller};
            lookup->scope = call;
        }
    }
    set_place_of_address(lookup, frame);
}

const struct native_frame *describe_address(struct symbols *symbols,
                                            const struct code_module *module, uint64_t pc) {
    struct lookup lookup = {symbols, module, pc - module->bias};
    struct native_frame frame = {.file = symbols_keep_text(symbols, module->file->path)};
    struct elf_symbol function;
    if (elf_file_function_at(module->file, lookup.address, &function))
        frame.function = symbols_keep_name(symbols, function.name);
    // Nobody mends a line of libc, and its DWARF alone would take more memory than all else.
    const bool wants_lines = module->owner >= NATIVE_DEPENDENCY;
    Dwarf *dwarf = wants_lines ? elf_file_dwarf(module->file) : nullptr;
    if (dwarf)
        add_source(&lookup, dwarf, &frame);
    return keep(&lookup, &frame);
}
