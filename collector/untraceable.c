#include "collector/untraceable.h"

#include <fcntl.h>
#include <gelf.h>
#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static bool has_interpreter(Elf *elf) {
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        if (header.p_type == PT_INTERP)
            return true;
    }
    return false;
}

static const char *fault_in_linking(const char *path) {
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    const char *fault = NULL;
    if (elf_kind(elf) == ELF_K_ELF && !has_interpreter(elf))
        fault = "is statically linked, so nothing can be preloaded into it.\n"
                "Use a build that links libc dynamically.";
    else if (gelf_getclass(elf) == ELFCLASS32)
        fault = "is a 32-bit program, and uvtrace traces only 64-bit ones.";
    elf_end(elf);
    close(fd);
    return fault;
}

static bool gains_privileges(const char *path) {
    struct stat status;
    if (stat(path, &status) < 0)
        return false;
    return (status.st_mode & S_ISUID && status.st_uid != getuid()) ||
           (status.st_mode & S_ISGID && status.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

static const char *fault_of(const char *program) {
    g_autofree char *path = g_find_program_in_path(program);
    if (path && gains_privileges(path))
        return "is setuid, setgid or has file capabilities, so the loader ignores LD_PRELOAD.\n"
               "Trace a copy without them.";
    const char *fault = path ? fault_in_linking(path) : NULL;
    return fault ? fault
                 : "ran no libuv loop, and neither did its children.\n"
                   "uvtrace traces Node and other programs that use libuv.";
}

void explain_no_loop(const char *program, const char *shim_reason, struct error *remark) {
    if (shim_reason)
        error_set(remark, "nothing was recorded: %s ran untraced: %s.", program, shim_reason);
    else
        error_set(remark, "nothing was recorded: %s %s", program, fault_of(program));
}
