// Stand-ins for libc's ways of printing. Each lets libc do the work, and notes what it wrote.
#undef _FORTIFY_SOURCE
#include "tracer/explain/imports.h"
#include "tracer/explain/native_writes.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#define FORMATS(position, first) [[gnu::format(printf, position, first)]]

enum { FORMATTED_BYTES = 4096 };

// What _FORTIFY_SOURCE turns the printf family into. Only glibc has them.
// NOLINTNEXTLINE(readability-redundant-declaration)
[[gnu::weak]] int __vfprintf_chk(FILE *, int flag, const char *format, va_list);
[[gnu::weak]] int __vdprintf_chk(int, int flag, const char *format, va_list);

static int descriptor_of(const FILE *stream) {
    return stream == stdout ? STDOUT_FILENO : stream == stderr ? STDERR_FILENO : 0;
}

static void note_bytes(int descriptor, const void *bytes, size_t length) {
    if (descriptor)
        native_write_note(descriptor, bytes, length, 0);
}

// Before the real call, while errno is still what %m should show.
FORMATS(2, 0) static void note_formatted(int descriptor, const char *format, va_list arguments) {
    if (!descriptor)
        return;
    const int saved_errno = errno;
    char text[FORMATTED_BYTES];
    va_list copy;
    va_copy(copy, arguments);
    const int length = vsnprintf(text, sizeof text, format, copy);
    va_end(copy);
    errno = saved_errno;
    const size_t kept = (size_t)length < sizeof text ? (size_t)length : sizeof text - 1;
    if (length > 0)
        native_write_note(descriptor, text, kept, (size_t)length - kept);
}

FORMATS(2, 0) static int hook_vfprintf(FILE *stream, const char *format, va_list arguments) {
    note_formatted(descriptor_of(stream), format, arguments);
    return vfprintf(stream, format, arguments);
}

FORMATS(3, 0)
static int hook_vfprintf_chk(FILE *stream, int flag, const char *format, va_list arguments) {
    note_formatted(descriptor_of(stream), format, arguments);
    return __vfprintf_chk(stream, flag, format, arguments);
}

FORMATS(2, 0) static int hook_vdprintf(int descriptor, const char *format, va_list arguments) {
    note_formatted(printing_descriptor(descriptor), format, arguments);
    return vdprintf(descriptor, format, arguments);
}

FORMATS(3, 0)
static int hook_vdprintf_chk(int descriptor, int flag, const char *format, va_list arguments) {
    note_formatted(printing_descriptor(descriptor), format, arguments);
    return __vdprintf_chk(descriptor, flag, format, arguments);
}

FORMATS(1, 0) static int hook_vprintf(const char *format, va_list arguments) {
    return hook_vfprintf(stdout, format, arguments);
}

FORMATS(2, 0) static int hook_vprintf_chk(int flag, const char *format, va_list arguments) {
    return hook_vfprintf_chk(stdout, flag, format, arguments);
}

// The body of a variadic function whose last named parameter is `format`.
#define RETURN_WITH_LIST(function, ...)                                                            \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    const int result = function(__VA_ARGS__, format, arguments);                                   \
    va_end(arguments);                                                                             \
    return result

FORMATS(1, 2) static int hook_printf(const char *format, ...) {
    RETURN_WITH_LIST(hook_vfprintf, stdout);
}

FORMATS(2, 3) static int hook_fprintf(FILE *stream, const char *format, ...) {
    RETURN_WITH_LIST(hook_vfprintf, stream);
}

FORMATS(2, 3) static int hook_dprintf(int descriptor, const char *format, ...) {
    RETURN_WITH_LIST(hook_vdprintf, descriptor);
}

FORMATS(2, 3) static int hook_printf_chk(int flag, const char *format, ...) {
    RETURN_WITH_LIST(hook_vfprintf_chk, stdout, flag);
}

FORMATS(3, 4) static int hook_fprintf_chk(FILE *stream, int flag, const char *format, ...) {
    RETURN_WITH_LIST(hook_vfprintf_chk, stream, flag);
}

FORMATS(3, 4) static int hook_dprintf_chk(int descriptor, int flag, const char *format, ...) {
    RETURN_WITH_LIST(hook_vdprintf_chk, descriptor, flag);
}

static int hook_puts(const char *text) {
    note_bytes(STDOUT_FILENO, text, strlen(text));
    note_bytes(STDOUT_FILENO, "\n", 1);
    return puts(text);
}

static int hook_fputs(const char *text, FILE *stream) {
    note_bytes(descriptor_of(stream), text, strlen(text));
    return fputs(text, stream);
}

static int hook_fputs_unlocked(const char *text, FILE *stream) {
    note_bytes(descriptor_of(stream), text, strlen(text));
    return fputs_unlocked(text, stream);
}

static size_t hook_fwrite(const void *items, size_t size, size_t count, FILE *stream) {
    note_bytes(descriptor_of(stream), items, size * count);
    return fwrite(items, size, count, stream);
}

static size_t hook_fwrite_unlocked(const void *items, size_t size, size_t count, FILE *stream) {
    note_bytes(descriptor_of(stream), items, size * count);
    return (fwrite_unlocked)(items, size, count, stream);
}

static int hook_fputc(int character, FILE *stream) {
    note_bytes(descriptor_of(stream), &(char){(char)character}, 1);
    return fputc(character, stream);
}

static int hook_putchar(int character) {
    return hook_fputc(character, stdout);
}

static void hook_perror(const char *prefix) {
    const int saved_errno = errno;
    char text[FORMATTED_BYTES / 4];
    snprintf(text, sizeof text, "%s%s%m\n", prefix ? prefix : "", prefix && *prefix ? ": " : "");
    note_bytes(STDERR_FILENO, text, strlen(text));
    errno = saved_errno;
    perror(prefix);
}

// After the call: only the kernel knows how much it takes, and whether the memory can be read.
static void note_system_call(int descriptor, const struct iovec *pieces, ssize_t written) {
    const int stream = native_write_is_unnoted() ? printing_descriptor(descriptor) : 0;
    for (size_t left = written > 0 ? (size_t)written : 0; stream && left; pieces++) {
        const size_t length = pieces->iov_len < left ? pieces->iov_len : left;
        note_bytes(stream, pieces->iov_base, length);
        left -= length;
    }
    native_write_done();
}

static ssize_t hook_write(int descriptor, void *bytes, size_t length) {
    const ssize_t written = write(descriptor, bytes, length);
    note_system_call(descriptor, &(struct iovec){bytes, length}, written);
    return written;
}

static ssize_t hook_writev(int descriptor, const struct iovec *pieces, int count) {
    const ssize_t written = writev(descriptor, pieces, count);
    note_system_call(descriptor, pieces, written);
    return written;
}

void print_hooks_queue() {
    static const struct import_hook hooks[] = {
        {"printf", hook_printf},     {"__printf_chk", hook_printf_chk},
        {"fprintf", hook_fprintf},   {"__fprintf_chk", hook_fprintf_chk},
        {"dprintf", hook_dprintf},   {"__dprintf_chk", hook_dprintf_chk},
        {"vprintf", hook_vprintf},   {"__vprintf_chk", hook_vprintf_chk},
        {"vfprintf", hook_vfprintf}, {"__vfprintf_chk", hook_vfprintf_chk},
        {"vdprintf", hook_vdprintf}, {"__vdprintf_chk", hook_vdprintf_chk},
        {"fputs", hook_fputs},       {"fputs_unlocked", hook_fputs_unlocked},
        {"fwrite", hook_fwrite},     {"fwrite_unlocked", hook_fwrite_unlocked},
        {"puts", hook_puts},         {"perror", hook_perror},
        {"fputc", hook_fputc},       {"putc", hook_fputc},
        {"putchar", hook_putchar},   {"write", hook_write},
        {"writev", hook_writev},
    };
    imports_redirect(hooks, sizeof hooks / sizeof *hooks);
}
