#include "autodd/testers/local/build_tree.h"

#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"

#define CACHE_FILE "CMakeCache.txt"
#define WORD_BREAKS " \t\r\n=,;&|(){}\"'`"

enum { LARGEST_SCRIPT = 1 << 16 };

bool is_build_tree(const char *dir) {
    char *cache = path_join(dir, CACHE_FILE);
    bool found = file_exists(cache);
    free(cache);
    return found;
}

static char *cache_value(const struct strbuf *cache, const char *name) {
    char *start = xformat("\n%s:INTERNAL=", name);
    const char *at = strstr(strbuf_text(cache), start);
    char *value = at ? xmemdup(at + strlen(start), strcspn(at + strlen(start), "\r\n")) : NULL;
    free(start);
    return value;
}

static void release_tree(struct build_tree *tree) {
    free(tree->build.spelled);
    free(tree->build.real);
    free(tree->source.spelled);
    free(tree->source.real);
}

static void add_tree(build_trees *trees, const char *dir) {
    struct strbuf cache = {0};
    char *path = path_join(dir, CACHE_FILE);
    if (file_read(path, &cache, NULL)) {
        struct build_tree tree = {{cache_value(&cache, "CMAKE_CACHEFILE_DIR"), realpath(dir, NULL)},
                                  {cache_value(&cache, "CMAKE_HOME_DIRECTORY"), NULL}};
        tree.source.real = tree.source.spelled ? realpath(tree.source.spelled, NULL) : NULL;
        if (tree.build.spelled && tree.build.real && tree.source.real &&
            !build_tree_around(trees, tree.build.real))
            vec_push(trees, tree);
        else
            release_tree(&tree);
    }
    strbuf_release(&cache);
    free(path);
}

// What comes before a word may be an option, "$PWD" or a preset's "build/".
static void add_trees_named(build_trees *trees, const char *word) {
    if (str_starts_with(word, "-C") || str_starts_with(word, "-B"))
        word += strlen("-C");
    const char *tail = *word == '$' || *word == '/' ? strchr(word, '/') : NULL;
    char *preset = xformat("build/%s", word);
    add_tree(trees, word);
    add_tree(trees, preset);
    if (tail && tail[1])
        add_tree(trees, tail + 1);
    free(preset);
}

static void add_words_of_script(struct strlist *words, const char *path) {
    struct stat status;
    struct strbuf text = {0};
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size &&
        status.st_size <= LARGEST_SCRIPT && file_read(path, &text, NULL))
        for (char *rest = NULL, *word = strtok_r(text.data, WORD_BREAKS, &rest); word;
             word = strtok_r(NULL, WORD_BREAKS, &rest))
            strlist_add(words, word);
    strbuf_release(&text);
}

static bool runs_a_build(const struct strlist *words) {
    static const char *const tools[] = {"cmake", "ctest", "make", "gmake", "ninja"};
    for (size_t i = 0; i < words->len; i++)
        if (str_index(tools, COUNT_OF(tools), path_basename(words->items[i])) >= 0)
            return true;
    return false;
}

static void add_tree_around_us(build_trees *trees) {
    char *dir = realpath(".", NULL);
    for (char *slash = dir ? strchr(dir, '\0') : NULL; slash && slash != dir && !trees->len;
         slash = strrchr(dir, '/')) {
        *slash = '\0';
        add_tree(trees, dir);
    }
    free(dir);
}

void build_trees_find(build_trees *trees, const struct strlist *command) {
    struct strlist words = {0};
    strlist_add_all(&words, command);
    for (size_t i = 0; i < command->len; i++) {
        const char *word = command->items[i];
        add_words_of_script(&words, str_equal(word, "make")             ? "Makefile"
                                    : str_starts_with(word, "--preset") ? "CMakePresets.json"
                                                                        : word);
    }
    if (runs_a_build(&words)) {
        add_tree_around_us(trees);
        for (size_t i = 0; i < words.len; i++)
            add_trees_named(trees, words.items[i]);
    }
    strlist_release(&words);
}

void build_trees_release(build_trees *trees) {
    for (size_t i = 0; i < trees->len; i++)
        release_tree(&trees->items[i]);
    vec_release(trees);
}

const struct build_tree *build_tree_around(const build_trees *trees, const char *path) {
    for (size_t i = 0; i < trees->len; i++)
        if (path_is_within(path, trees->items[i].build.real))
            return &trees->items[i];
    return NULL;
}

// A space in a path is plain, or has make's backslash or ninja's dollar before it. Returns the length of the
// folder's name at `at`, or 0.
static size_t match_folder(const char *at, const char *folder, char *escape) {
    const char *start = at;
    for (*escape = 0; *folder; folder++, at++) {
        if (*folder == ' ' && (*at == '\\' || *at == '$'))
            *escape = *at++;
        if (*at != *folder)
            return 0;
    }
    return char_is_in_name(*at) ? 0 : (size_t)(at - start);
}

static void add_folder(struct strbuf *out, const char *folder, char escape) {
    for (; *folder; folder++) {
        if (*folder == ' ' && escape)
            strbuf_add_char(out, escape);
        strbuf_add_char(out, *folder);
    }
}

void build_tree_relocate(const struct build_tree *tree, const char *build, const char *source,
                         struct strbuf *text) {
    struct strbuf out = {0};
    const char *start = strbuf_text(text), *copied = start;
    for (const char *at = start; (at = strchr(at, '/')); at++) {
        if (at < copied || !path_starts_at(start, at))
            continue;
        char escape;
        size_t in_build = match_folder(at, tree->build.spelled, &escape);
        size_t len = in_build ? in_build : match_folder(at, tree->source.spelled, &escape);
        if (!len)
            continue;
        strbuf_add(&out, copied, (size_t)(at - copied));
        add_folder(&out, in_build ? build : source, escape);
        copied = at + len;
    }
    strbuf_add_str(&out, copied);
    strbuf_release(text);
    *text = out;
}
