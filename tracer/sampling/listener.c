#include "tracer/sampling/listener.h"

#include "tracer/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

// Yama lets only ancestors read a process. The pid is 0 for a sampler outside our pid namespace.
static void admit(pid_t sampler) {
    if (sampler > 0 && sampler != getppid())
        prctl(PR_SET_PTRACER, (unsigned long)sampler, 0, 0, 0);
}

static int open_lock_file() {
    const int folder = open(rings_folder(), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -1;
    const int file =
        openat(folder, SAMPLER_LOCK_NAME, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    const int open_errno = errno;
    close(folder);
    errno = open_errno;
    return file;
}

bool find_listener(struct sampler_settings *settings) {
    const int file = open_lock_file();
    if (file < 0 && errno != ENOENT)
        return false;
    struct flock lock = {.l_type = F_RDLCK};
    if (file >= 0 && fcntl(file, F_GETLK, &lock) == 0 && lock.l_type == F_WRLCK &&
        pread(file, settings, sizeof *settings, 0) == sizeof *settings)
        admit(lock.l_pid);
    else
        *settings = (struct sampler_settings){};
    if (file >= 0)
        close(file);
    return true;
}
