#include "common/base/path.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/str.h"
#include "common/base/strbuf.h"

char *path_join(const char *dir, const char *name) {
    if (name[0] == '/' || !dir[0])
        return xstrdup(name);
    return xformat("%s%s%s", dir, str_ends_with(dir, "/") ? "" : "/", name);
}

char *path_dirname(const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash)
        return xstrdup(".");
    return xmemdup(path, slash == path ? 1 : (size_t)(slash - path));
}

const char *path_basename(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_extension(const char *path) {
    const char *name = path_basename(path);
    const char *dot = strrchr(name, '.');
    return dot && dot != name ? dot : name + strlen(name);
}

char *path_with_extension(const char *path, const char *extension) {
    return xformat("%.*s%s", (int)(path_extension(path) - path), path, extension);
}

bool path_has_extension(const char *path, const char *extension) {
    return strcasecmp(path_extension(path), extension) == 0;
}

bool path_is_inside(const char *path, const char *dir) {
    size_t len = strlen(dir) - str_ends_with(dir, "/");
    return strncmp(path, dir, len) == 0 && path[len] == '/' && path[len + 1];
}

char *path_relative(const char *path, const char *from) {
    struct strbuf out = {0};
    char *base = xstrdup(from);
    while (!str_equal(path, base) && !path_is_inside(path, base) && !str_equal(base, "/")) {
        char *parent = path_dirname(base);
        free(base);
        base = parent;
        strbuf_add_str(&out, "../");
    }
    const char *rest = path + strlen(base);
    rest += *rest == '/';
    strbuf_addf(&out, "%s%s", !out.len && (*rest == '-' || *rest == '@') ? "./" : "", rest);
    free(base);
    return strbuf_detach(&out);
}

char *path_absolute(const char *path) {
    char *cwd = getcwd(NULL, 0);
    char *absolute = path_join(cwd ? cwd : "", path);
    free(cwd);
    return absolute;
}

bool path_is_within(const char *path, const char *dir) {
    return str_equal(path, dir) || path_is_inside(path, dir);
}

bool char_is_in_name(char c) {
    return char_is_word(c) || c & 0x80 || c == '.' || c == '+' || c == '-';
}

bool path_starts_at(const char *text, const char *at) {
    const char *word = at;
    while (word > text && char_is_in_name(word[-1]))
        word--;
    return (word == at || *word == '-') && (word == text || !strchr("/)}", word[-1]));
}

bool path_extension_is_among(const char *path, const char *extensions) {
    char *padded = xformat("%s ", path_extension(path));
    bool found = *padded == '.' && strstr(extensions, padded);
    free(padded);
    return found;
}
