#include "collector/requests/mask.h"

#include <glib.h>
#include <string.h>

enum { MAX_SEGMENT_LETTERS = 48, MAX_WORD_LETTERS = 18, MAX_CONSONANT_RUN = 5, MAX_ACRONYM = 4 };
enum { MIN_HEXADECIMAL_ID = 8 };

// clang-format off
static const char *const words_with_digits[] = {
    "2fa", "base64", "ec2", "h264", "i18n", "k8s", "md5", "oauth2", "s3", "sha256", "utf8", nullptr};
static const char *const file_types[] = {
    "css", "csv", "gif", "gz", "htm", "html", "ico", "jpeg", "jpg", "js", "json", "map", "mjs",
    "mp3", "mp4", "pdf", "php", "png", "svg", "txt", "wasm", "webp", "woff2", "xlsx", "xml", "yaml",
    "zip", nullptr};
// clang-format on

static bool is_version(const char *word) {
    const size_t digits = word[0] == 'v' ? strspn(word + 1, "0123456789") : 0;
    return digits >= 1 && digits <= 2 && !word[1 + digits];
}

static size_t count_vowels(const char *letters, size_t size) {
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += strchr("aeiouy", g_ascii_tolower(letters[i])) != nullptr;
    return count;
}

// Random letters have few vowels, with long gaps between them.
static bool is_pronounceable(const char *letters, size_t size) {
    for (size_t i = 0; i + MAX_CONSONANT_RUN < size; i++) {
        if (!count_vowels(letters + i, MAX_CONSONANT_RUN + 1))
            return false;
    }
    const size_t least_percent = size < 10 ? 0 : size < 16 ? 20 : 30;
    return count_vowels(letters, size) * 100 >= size * least_percent;
}

// "orders", "getUserById" or "API". Each hump of a mixed-case name must be a word too.
static bool is_ascii_words(const char *text) {
    const size_t size = strlen(text);
    if (strspn(text, G_CSET_A_2_Z) == size)
        return size <= MAX_ACRONYM;
    if (size >= MIN_HEXADECIMAL_ID && strspn(text, "abcdefABCDEF") == size)
        return false;
    for (const char *hump = text; *hump;) {
        const size_t length = 1 + strspn(hump + 1, G_CSET_a_2_z);
        if (!g_ascii_isalpha(*hump) || length > MAX_WORD_LETTERS ||
            (length < size && (length < 2 || !count_vowels(hump, length))))
            return false;
        hump += length;
    }
    return is_pronounceable(text, size);
}

static bool is_word(const char *word) {
    if (g_str_is_ascii(word))
        return is_version(word) || g_strv_contains(words_with_digits, word) || is_ascii_words(word);
    for (const char *at = word; *at; at = g_utf8_next_char(at)) {
        if (!g_unichar_isalpha(g_utf8_get_char(at)) && !g_unichar_ismark(g_utf8_get_char(at)))
            return false;
    }
    return g_utf8_strlen(word, -1) <= MAX_WORD_LETTERS;
}

// A dot is fine in "app.min.js", ".well-known" and "user.getById", but not in "example.com".
static bool is_plain(const char *segment) {
    if (!g_utf8_validate(segment, -1, nullptr) || g_utf8_strlen(segment, -1) > MAX_SEGMENT_LETTERS)
        return false;
    const char *dot = strrchr(segment, '.');
    const bool is_file =
        dot && (g_strv_contains(file_types, dot + 1) || strcmp(segment, "socket.io") == 0);
    if (dot && dot != segment && !is_file && !(dot[1] && strpbrk(dot + 2, G_CSET_A_2_Z)))
        return false;
    g_autofree char *name =
        is_file ? g_strndup(segment, (size_t)(dot - segment)) : g_strdup(segment);
    g_auto(GStrv) words = g_strsplit_set(name, "-_.", -1);
    for (char **word = words; *word; word++) {
        if (!is_word(*word))
            return false;
    }
    return true;
}

// A proxy is sent "http://user:password@host/path", and CONNECT has no path at all.
static const char *find_path(const char *url) {
    const char *authority = url[0] == '/' ? nullptr : strstr(url, "://");
    if (!authority)
        return url[0] == '/' ? url : "*";
    const char *path = strchr(authority + 3, '/');
    return path ? path : "/";
}

char *mask_url(const char *url, size_t size, bool cut) {
    g_autofree char *text = g_strndup(url, size);
    char *query = strpbrk(text, "?#");
    if (query)
        *query = '\0';
    g_auto(GStrv) segments = g_strsplit(find_path(text), "/", -1);
    for (char **segment = segments; *segment; segment++) {
        g_autofree char *decoded = g_uri_unescape_string(*segment, nullptr);
        const bool is_cut = cut && !query && !segment[1];
        g_free(*segment);
        *segment = g_strdup(is_cut ? "..." : decoded && is_plain(decoded) ? decoded : "*");
    }
    return g_strjoinv("/", segments);
}
