#include "autodd/languages/cuda/analysis/clues.h"

#include <ctype.h>
#include <string.h>

#include "autodd/model/language.h"
#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/str.h"

enum { MAX_OUTPUT = 1 << 16, MAX_CITED_LINES = 16, MAX_NAMED_OVERLOADS = 4 };

static void add_clue(struct clues *clues, const struct unit *unit, uint32_t t) {
    number_map_put(&clues->origins, unit_origin(unit, t), 1);
}

static void add_line(struct clues *clues, const struct unit *unit, struct span part, unsigned long line) {
    const char *at = unit->text + part.first, *end = unit->text + part.end;
    while (line-- > 1) {
        at = memchr(at, '\n', (size_t)(end - at));
        if (!at++)
            return;
    }
    uint32_t stop = (uint32_t)(at - unit->text + strcspn(at, "\n"));
    for (uint32_t t = token_at_offset(&unit->tokens, (uint32_t)(at - unit->text));
         t < unit->tokens.end && unit->at[t].start < stop; t++)
        add_clue(clues, unit, t);
}

// Compilers cite "file(12)", "file:12", "file, line 12" and "\"file\", line 12".
static void read_citations(struct clues *clues, const struct unit *unit, const char *line) {
    for (size_t file = 0; file < unit->parts.len; file++) {
        const char *name = path_basename(unit->candidate->files.items[file]->name), *at = strstr(line, name);
        if (!at || (at > line && char_is_word(at[-1])))
            continue;
        at += strlen(name);
        at += strspn(at, "(:\", ");
        at += strncmp(at, "line ", 5) == 0 ? 5 : 0;
        if (isdigit((unsigned char)*at))
            add_line(clues, unit, unit->parts.items[file], strtoul(at, NULL, 10));
    }
}

static void add_function(struct clues *clues, const struct unit *unit, const char *name, size_t len) {
    uint32_t word = word_find(&unit->tokens.table, name, len), count = 0;
    for (uint32_t symbol = unit->names.first_of_word[word]; word && symbol;
         symbol = unit->names.symbols.items[symbol].next_of_word)
        FOR_DECLARATIONS (n, &unit->names, symbol)
            if (unit->nodes[n].kind == NODE_FUNCTION && count++ < MAX_NAMED_OVERLOADS)
                add_clue(clues, unit, unit->nodes[n].name);
}

// A name counts when it is quoted or mangled.
static void read_names(struct clues *clues, const struct unit *unit, const char *line) {
    const char *at = line, *end = line + strlen(line);
    for (struct word word; (word = next_identifier(&at, end)).len;) {
        const char *mangled = memmem(word.text, word.len, "_Z", 2);
        if (!mangled && word.text > line && strchr("'\"`:", word.text[-1]))
            add_function(clues, unit, word.text, word.len);
        while (mangled && mangled < at) {
            char *name;
            size_t len = isdigit((unsigned char)*mangled) ? strtoul(mangled, &name, 10) : 0;
            if (len && len <= (size_t)(at - name)) {
                add_function(clues, unit, name, len);
                mangled = name + len;
            } else {
                mangled++;
            }
        }
    }
}

void clues_read(struct clues *clues, const struct unit *unit, const char *output, size_t len) {
    char *text = xmemdup(len ? output : "", len < MAX_OUTPUT ? len : MAX_OUTPUT), *rest = text;
    clues->counts_registers |= strstr(text, "max regcount") != NULL;
    clues->is_race |= strstr(text, RACE_WORDS) != NULL;
    // A warning is taken for the failure only if the output holds nothing else that could be.
    const char *warning = strstr(text, "warning");
    bool skips_warnings = !warning || strstr(warning + 1, "warning #") || strstr(warning + 1, "warning:") ||
                          strcasestr(text, "error") || strstr(text, "ptxas info");
    bool in_warning = false;
    int lines = 0;
    for (const char *line; (line = strsep(&rest, "\n")) && lines < MAX_CITED_LINES;) {
        if (strcasestr(line, "error") || strcasestr(line, "warning") || strcasestr(line, "remark") ||
            strstr(line, "ptxas info"))
            in_warning = skips_warnings && !strcasestr(line, "error") && !strstr(line, "ptxas info");
        if (in_warning || !*line)
            continue;
        lines++;
        read_citations(clues, unit, line);
        if (unit->nodes)
            read_names(clues, unit, line);
    }
    free(text);
}

void clues_release(struct clues *clues) {
    number_map_release(&clues->origins);
}

// A call of an operator or a constructor does not spell its name, so the uses of its class stand in.
static uint32_t symbol_that_leads_to(const struct unit *unit, uint32_t t) {
    uint32_t function = node_around(unit, unit->owner[t], NODE_FUNCTION);
    if (function && !(unit->nodes[function].flags & (NODE_IS_OPERATOR | NODE_IS_STRUCTOR)))
        return names_declared_by(unit, function);
    uint32_t owner = function ? node_around(unit, function, NODE_CLASS) : unit->owner[t];
    return unit->nodes[owner].kind == NODE_NAMESPACE ? 0 : names_declared_by(unit, owner);
}

static void spread(const struct unit *unit, index_vec *pending, uint32_t *is_hot) {
    enum { MAX_USES = 64 };
    bool *seen = xcalloc(unit->names.symbols.len, 1);
    index_vec uses = {0};
    while (pending->len) {
        uint32_t t = vec_pop(pending);
        // A variable or an alias of a hot type passes the heat on too.
        uint32_t symbols[] = {symbol_that_leads_to(unit, t), names_declared_by(unit, unit->owner[t])};
        for (size_t i = 0; i < COUNT_OF(symbols); i++) {
            if (!symbols[i] || seen[symbols[i]] || !names_uses(&unit->names, symbols[i], MAX_USES, &uses))
                continue;
            seen[symbols[i]] = true;
            for (size_t use = 0; use < uses.len; use++) {
                is_hot[uses.items[use]] = 1;
                vec_push(pending, uses.items[use]);
            }
        }
    }
    vec_release(&uses);
    free(seen);
}

uint32_t *clues_count_hot(const struct clues *clues, const struct unit *unit) {
    index_vec pending = {0};
    for (uint32_t t = 1; clues->origins.count && t < unit->tokens.end; t++)
        if (number_map_get(&clues->origins, unit_origin(unit, t)))
            vec_push(&pending, t);
    if (!pending.len)
        return NULL;
    uint32_t *counts = xcalloc(unit->tokens.end + 1, sizeof *counts);
    for (size_t i = 0; i < pending.len; i++)
        counts[pending.items[i]] = 1;
    if (unit->nodes)
        spread(unit, &pending, counts);
    for (uint32_t t = 0, total = 0; t <= unit->tokens.end; t++) {
        uint32_t is_hot = counts[t];
        counts[t] = total;
        total += is_hot;
    }
    vec_release(&pending);
    return counts;
}
