#include "irdump/text/short_names.h"

#include <xxhash.h>

#include "common/base/alloc.h"
#include "common/base/str.h"
#include "common/base/strmap.h"
#include "common/base/vec.h"
#include "common/toolchain/demangle.h"

// What is kept around a place where two names part.
enum { BYTES_BEFORE = 12, BYTES_AFTER = 8, LONGEST_WORD = 24 };

struct name {
    const char *mangled;
    char *text;
    size_t index;
    VEC(size_t) partings; // the offsets at which other names part from this one, rising
};

static void add_hash(const char *mangled, size_t len, struct strbuf *out) {
    strbuf_addf(out, "#%06x", (unsigned)(XXH3_64bits(mangled, len) & 0xffffff));
}

void short_name_add(const char *mangled, size_t len, size_t room, struct strbuf *out) {
    struct strbuf text = {0};
    demangle(mangled, len, NAME_BRIEF, &text);
    add_shortened(out, text.data, room);
    if (text.len > room)
        add_hash(mangled, len, out);
    strbuf_release(&text);
}

static int by_text(const void *left, const void *right) {
    return strcmp(((const struct name *)left)->text, ((const struct name *)right)->text);
}

// Overloads differ only in their parameters.
static void spell_out_overloads(struct name *names, size_t count) {
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && str_equal(names[first].text, names[end].text);)
            end++;
        for (size_t i = first; end - first > 1 && i < end; i++) {
            free(names[i].text);
            names[i].text = demangled(names[i].mangled, NAME_FULL);
        }
    }
}

static size_t shared_length(const char *a, const char *b) {
    size_t len = 0;
    while (a[len] && a[len] == b[len])
        len++;
    return len;
}

static int by_value(const void *left, const void *right) {
    return (*(const size_t *)left > *(const size_t *)right) -
           (*(const size_t *)left < *(const size_t *)right);
}

// Among sorted names, two part at the least offset at which any neighbours between them do.
static void find_partings(struct name *names, size_t count, bool backwards) {
    VEC(size_t) least = {0};
    for (size_t i = 1; i < count; i++) {
        struct name *name = &names[backwards ? count - 1 - i : i];
        size_t shared = shared_length(name->text, name[backwards ? 1 : -1].text);
        while (least.len && vec_last(&least) >= shared)
            least.len--;
        vec_push(&least, shared);
        for (size_t j = 0; j < least.len; j++)
            vec_push(&name->partings, least.items[j]);
        vec_sort(&name->partings, by_value);
    }
    vec_release(&least);
}

static bool splits_word(const char *text, size_t at) {
    return at && ((text[at] & 0xc0) == 0x80 || (char_is_word(text[at - 1]) && char_is_word(text[at])));
}

static size_t word_edge(const char *text, size_t at, bool forwards) {
    for (int i = 0; splits_word(text, at) && (i < LONGEST_WORD || (text[at] & 0xc0) == 0x80); i++)
        at = forwards ? at + 1 : at - 1;
    return at;
}

// Returns false when not all the partings fit.
static bool add_cut(const struct name *name, size_t room, struct strbuf *out) {
    const char *text = name->text;
    size_t len = strlen(text), done = len <= room ? len : word_edge(text, room / 3, true), i = 0;
    strbuf_add(out, text, done);
    for (; i < name->partings.len && done < len && out->len < room; i++) {
        size_t at = name->partings.items[i];
        size_t from = word_edge(text, at > BYTES_BEFORE ? at - BYTES_BEFORE : 0, false);
        size_t to = word_edge(text, at + BYTES_AFTER < len ? at + BYTES_AFTER : len, true);
        if (to <= done)
            continue;
        bool skips = from > done + strlen("...");
        strbuf_addf(out, "%s%.*s", skips ? "..." : "", (int)(to - (skips ? from : done)),
                    text + (skips ? from : done));
        done = to;
    }
    if (done < len)
        add_shortened(out, text + done, out->len < room * 2 / 3 ? room * 2 / 3 - out->len : 0);
    return i == name->partings.len || done == len;
}

void short_names_make(const struct strlist *mangled, size_t room, struct strlist *out) {
    size_t count = mangled->len, start = out->len;
    struct name *names = xcalloc(count + 1, sizeof *names);
    for (size_t i = 0; i < count; i++) {
        names[i] = (struct name){mangled->items[i], demangled(mangled->items[i], NAME_PLAIN), i, {0}};
        strlist_add(out, "");
    }
    qsort(names, count, sizeof *names, by_text);
    spell_out_overloads(names, count);
    qsort(names, count, sizeof *names, by_text);
    find_partings(names, count, false);
    find_partings(names, count, true);
    struct strmap taken = {0};
    for (struct name *name = names; name < names + count; name++) {
        struct strbuf text = {0};
        bool tells_apart = add_cut(name, room, &text);
        int *first = strmap_at(&taken, text.data, text.len);
        if (!tells_apart || *first >= 0)
            add_hash(name->mangled, strlen(name->mangled), &text);
        *first = 0;
        free(out->items[start + name->index]);
        out->items[start + name->index] = strbuf_detach(&text);
        free(name->text);
        vec_release(&name->partings);
    }
    strmap_release(&taken);
    free(names);
}
