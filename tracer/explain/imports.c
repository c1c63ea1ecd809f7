#include "tracer/explain/imports.h"

#include "tracer/patch.h"

#include <dlfcn.h>
#include <string.h>

extern ElfW(Dyn) _DYNAMIC[]; // NOLINT(readability-redundant-declaration): musl's headers lack it.

struct redirection {
    const struct import_hook *hook;
    void *original;
};

// glibc has added the bias to the addresses in a dynamic section, unless that is read-only.
static const void *dynamic_address(const struct dl_phdr_info *module, ElfW(Addr) address) {
    return (const void *)(address < module->dlpi_addr ? module->dlpi_addr + address : address);
}

// A call's slot may not be bound yet. Any other is changed only if it still holds the function.
static void redirect_table(const struct dl_phdr_info *module, const ElfW(Xword) tags[DT_NUM],
                           bool calls, const struct redirection *redirection) {
    const ElfW(Rela) *table = dynamic_address(module, tags[calls ? DT_JMPREL : DT_RELA]);
    const ElfW(Sym) *symbols = dynamic_address(module, tags[DT_SYMTAB]);
    const char *names = dynamic_address(module, tags[DT_STRTAB]);
    for (size_t i = 0; i < tags[calls ? DT_PLTRELSZ : DT_RELASZ] / sizeof *table; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        void **slot = (void **)(module->dlpi_addr + table[i].r_offset);
        if (symbol->st_name && symbol->st_shndx == SHN_UNDEF &&
            !strcmp(names + symbol->st_name, redirection->hook->name) &&
            (calls || *slot == redirection->original))
            patch_pointer(slot, redirection->hook->hook);
    }
}

static int redirect_module(struct dl_phdr_info *module, size_t, void *redirection) {
    ElfW(Xword) tags[DT_NUM] = {};
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *entry = (const void *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
        if (entry == _DYNAMIC)
            return 0;
        for (; entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag > 0 && entry->d_tag < DT_NUM)
                tags[entry->d_tag] = entry->d_un.d_val;
        }
    }
    redirect_table(module, tags, true, redirection);
    redirect_table(module, tags, false, redirection);
    return 0;
}

void imports_redirect(const struct import_hook *hooks, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct redirection redirection = {&hooks[i], dlsym(RTLD_NEXT, hooks[i].name)};
        // If the program has its own, or a stub that stands for it, the hook would call itself.
        if (redirection.original && redirection.original == dlsym(RTLD_DEFAULT, hooks[i].name))
            dl_iterate_phdr(redirect_module, &redirection);
    }
}
