#include "collector/sources/file_lines.h"

#include "collector/sources/source_map.h"
#include "collector/symbols/root.h"

#include <unistd.h>

enum { BLOCK_BYTES = 64 << 10, LINE_END_MAX_BYTES = 3, KEPT_FILES = 16, KEPT_LINES = 1 << 19 };

struct indexed_file {
    struct stat status;
    bool native;
    GArray *starts; // The offset of each line that starts up to `scanned_bytes`.
    uint32_t scanned_bytes;
};

struct file_lines {
    GQueue files; // The latest used first.
};

struct file_lines *file_lines_open() {
    return g_new0(struct file_lines, 1);
}

static void free_file(void *data) {
    g_array_unref(((struct indexed_file *)data)->starts);
    g_free(data);
}

void file_lines_close(struct file_lines *lines) {
    g_queue_clear_full(&lines->files, free_file);
    g_free(lines);
}

static int compare_files(const void *left, const void *right) {
    const struct indexed_file *a = left, *b = right;
    return a->native != b->native || !same_file_version(&a->status, &b->status);
}

static void make_room(struct file_lines *lines) {
    size_t count = 0;
    for (const GList *link = lines->files.head; link; link = link->next)
        count += ((const struct indexed_file *)link->data)->starts->len;
    while (lines->files.length >= KEPT_FILES || count > KEPT_LINES) {
        struct indexed_file *oldest = g_queue_pop_tail(&lines->files);
        count -= oldest->starts->len;
        free_file(oldest);
    }
}

static struct indexed_file *find_file(struct file_lines *lines, const struct indexed_file *wanted) {
    GList *link = g_queue_find_custom(&lines->files, wanted, compare_files);
    if (link) {
        g_queue_unlink(&lines->files, link);
        g_queue_push_head_link(&lines->files, link);
        return link->data;
    }
    make_room(lines);
    struct indexed_file *file = g_memdup2(wanted, sizeof *wanted);
    file->starts = g_array_new(false, false, sizeof(uint32_t));
    g_queue_push_head(&lines->files, file);
    return file;
}

static void add_start(struct indexed_file *file, ptrdiff_t bytes_into_block) {
    const uint32_t start = file->scanned_bytes + (uint32_t)bytes_into_block;
    g_array_append_val(file->starts, start);
}

// Reads a little past the block, so that a line end which starts in it is seen whole.
static bool scan_block(struct indexed_file *file, int fd) {
    char block[BLOCK_BYTES + LINE_END_MAX_BYTES];
    const ssize_t size = file->scanned_bytes < file->status.st_size
                             ? pread(fd, block, sizeof block, file->scanned_bytes)
                             : 0;
    if (size <= 0)
        return false;
    struct text_cursor cursor = {block, block + size};
    if (!file->scanned_bytes) {
        cursor = text_cursor_start(block, (size_t)size);
        add_start(file, cursor.at - block);
    }
    cursor.native = file->native;
    const char *const limit = block + MIN(size, BLOCK_BYTES), *line = cursor.at;
    while ((cursor.at += text_cursor_rest_of_line(&cursor)) < limit) {
        text_cursor_next_line(&cursor);
        line = cursor.at;
        add_start(file, line - block);
    }
    file->scanned_bytes += (uint32_t)(MAX(line, limit) - block);
    return true;
}

static char *read_line(struct indexed_file *file, int fd, uint32_t line, size_t max_bytes,
                       struct text_cursor *cursor) {
    const GArray *starts = file->starts;
    while (starts->len <= (uint64_t)line + 1 && scan_block(file, fd))
        continue;
    if (line >= starts->len)
        return nullptr;
    const uint32_t start = g_array_index(starts, uint32_t, line);
    const uint32_t end =
        line + 1 < starts->len ? g_array_index(starts, uint32_t, line + 1) : file->scanned_bytes;
    const size_t size = MIN(end - start, max_bytes);
    char *text = size ? g_try_malloc0(size + 1) : nullptr;
    if (!text || pread(fd, text, size, start) != (ssize_t)size) {
        g_free(text);
        return nullptr;
    }
    *cursor = (struct text_cursor){text, text + size, .line = line, .native = file->native};
    return text;
}

char *file_lines_read(struct file_lines *lines, const struct line_place *place, size_t max_bytes,
                      struct text_cursor *cursor) {
    struct indexed_file wanted = {.native = place->native};
    const int fd = g_path_is_absolute(place->path)
                       ? root_open_file(place->root, place->path, &wanted.status)
                       : -1;
    if (fd < 0)
        return nullptr;
    char *text = wanted.status.st_size <= SOURCE_MAP_MAX_BYTES
                     ? read_line(find_file(lines, &wanted), fd, place->line, max_bytes, cursor)
                     : nullptr;
    close(fd);
    return text;
}
