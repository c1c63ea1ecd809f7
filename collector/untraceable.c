#include "collector/untraceable.h"

#include <fcntl.h>
#include <gelf.h>
#include <glib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

// The path of the program's loader, as long as `elf` lasts; NULL if it has none.
static const char *interpreter_of(Elf *elf) {
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        if (header.p_type != PT_INTERP)
            continue;
        const Elf_Data *data =
            elf_getdata_rawchunk(elf, (int64_t)header.p_offset, header.p_filesz, ELF_T_BYTE);
        return data && memchr(data->d_buf, '\0', data->d_size) ? data->d_buf : "";
    }
    return nullptr;
}

static const char *fault_in_linking(const char *path) {
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return nullptr;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, nullptr);
    const char *fault = nullptr;
    const char *interpreter = interpreter_of(elf);
    if (elf_kind(elf) == ELF_K_ELF && !interpreter)
        fault = "is statically linked, so nothing can be preloaded into it.\n"
                "Use a build that links libc dynamically.";
    else if (gelf_getclass(elf) == ELFCLASS32)
        fault = "is a 32-bit program, and uvtrace traces only 64-bit ones.";
    else if (interpreter && strstr(interpreter, "ld-musl"))
        fault = "is linked against musl, so it needs the shim that is built for musl.\n"
                "See docs/install.md.";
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
           (getuid() != 0 && getxattr(path, "security.capability", nullptr, 0) > 0);
}

const char *preload_obstacle(const char *path) {
    if (gains_privileges(path))
        return "is setuid, setgid or has file capabilities, so the loader ignores LD_PRELOAD.\n"
               "Trace a copy without them.";
    return fault_in_linking(path);
}

static const char *fault_of(const char *program) {
    g_autofree char *path = g_find_program_in_path(program);
    const char *fault = path ? preload_obstacle(path) : nullptr;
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
