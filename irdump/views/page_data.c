#include "irdump/views/page_data.h"

#include "common/base/alloc.h"
#include "common/base/safe_text.h"
#include "irdump/text/scan.h"

// Written by hand: a tree of json_t for a million lines would take longer than all the rest. Escaping "<"
// keeps "</script>" and "<!--" in the user's text from meaning anything to the browser.
static void add_string(struct strbuf *out, const char *text) {
    struct strbuf safe = {0};
    safe_add_text(&safe, text, strlen(text));
    strbuf_add_char(out, '"');
    for (const char *at = strbuf_text(&safe); *at;) {
        size_t plain = strcspn(at, "\"\\<\t\n");
        strbuf_add(out, at, plain);
        if (*(at += plain))
            strbuf_addf(out, "\\u%04x", *at++);
    }
    strbuf_add_char(out, '"');
    strbuf_release(&safe);
}

// Separates the items of an array or object.
static struct strbuf *next_item(struct strbuf *out) {
    if (out->len && !strchr("[{:,", out->data[out->len - 1]))
        strbuf_add_char(out, ',');
    return out;
}

struct strbuf *page_item(struct page *page) {
    return next_item(&page->json);
}

void page_add_string(struct page *page, const char *text) {
    add_string(page_item(page), text);
}

void page_add_name(struct page *page, const char *mangled) {
    page_add_string(page, readable_code(page->view->printer, mangled));
}

static int text_id(struct page *page, const char *text) {
    int unused = (int)page->text_index.len, id = (int)strmap_number(&page->text_index, text, strlen(text));
    if (id == unused)
        add_string(next_item(&page->texts), readable_code(page->view->printer, text));
    return id;
}

// `ids` remembers the answers for this listing, as id + 2.
static int origin_id(struct page *page, const struct listing *listing, int origin, int *ids) {
    if (origin == NO_ORIGIN)
        return -1;
    if (!ids[origin]) {
        struct origin key = listing->origins.items[origin];
        key.caller = origin_id(page, listing, key.caller, ids);
        int unused = (int)page->origin_index.len,
            id = (int)strmap_number(&page->origin_index, &key, sizeof key);
        if (id == unused)
            strbuf_addf(next_item(&page->origins), "%d,%d,%d", key.file, key.line, key.caller);
        ids[origin] = id + 2;
    }
    return ids[origin] - 2;
}

static void add_branches(struct page *page, const struct listing *listing, const bool *lines,
                         const size_t *rows) {
    strbuf_add_str(page_item(page), "\"branches\":[");
    for (size_t i = 0; i < listing->functions.len; i++) {
        struct flow flow;
        const struct function *function = &listing->functions.items[i];
        flow_make(&flow, listing, rows[function->first] < rows[function->end] ? function : NULL);
        for (const struct block *block = flow.blocks.items; block < flow.blocks.items + flow.blocks.len;
             block++)
            if (block->target && lines[block->target] && lines[block->end - 1])
                strbuf_addf(page_item(page), "%zu,%zu", rows[block->end - 1], rows[block->target]);
        flow_release(&flow);
    }
    strbuf_add_char(&page->json, ']');
}

static void add_notes(struct page *page, const struct listing *sass, const bool *lines) {
    strbuf_add_str(page_item(page), "\"notes\":[");
    for (size_t i = 0; i < sass->lines.len; i++) {
        const struct line *line = &sass->lines.items[i];
        if (!lines[i])
            continue;
        strbuf_addf(page_item(page), "[%d,%d", line->live, line->is_spill);
        if (line->sample)
            strbuf_addf(page_item(page), "%llu", (unsigned long long)line->sample->executed);
        for (size_t j = 0; line->sample && line->sample->count && j < page->view->profile->reasons.len; j++)
            strbuf_addf(page_item(page), "%llu", (unsigned long long)line->sample->stalls[j]);
        strbuf_add_char(&page->json, ']');
    }
    strbuf_add_char(&page->json, ']');
}

void page_add_listing(struct page *page, const struct listing *listing, const bool *lines) {
    struct strbuf *json = &page->json;
    int *ids = xcalloc(listing->origins.len + 1, sizeof *ids);
    size_t *rows_before = xcalloc(listing->lines.len + 1, sizeof *rows_before);
    strbuf_add_str(json, "\"lines\":[");
    for (size_t i = 0; i < listing->lines.len; i++) {
        const struct line *line = &listing->lines.items[i];
        rows_before[i + 1] = rows_before[i] + lines[i];
        if (lines[i])
            strbuf_addf(page_item(page), "%d,%d,%d,%d", text_id(page, line->text),
                        origin_id(page, listing, line->origin, ids), line->indent, line->address);
    }
    strbuf_add_str(json, "],\"functions\":[");
    for (size_t i = 0; i < listing->functions.len; i++) {
        const struct function *function = &listing->functions.items[i];
        if (rows_before[function->first] == rows_before[function->end])
            continue;
        strbuf_addf(page_item(page), "[%zu,%zu", rows_before[function->first], rows_before[function->end]);
        page_add_name(page, function->name);
        page_add_string(page, function->is_kernel ? function->name : "");
        strbuf_add_char(json, ']');
    }
    strbuf_add_char(json, ']');
    if (listing->stage == STAGE_SASS || listing->stage == STAGE_PTX)
        add_branches(page, listing, lines, rows_before);
    if (listing->stage == STAGE_SASS)
        add_notes(page, listing, lines);
    free(rows_before);
    free(ids);
}

static void add_files(struct page *page) {
    struct sources *sources = &page->view->dump->sources;
    strbuf_add_str(page_item(page), "\"files\":[");
    for (int i = 0; i < (int)sources->files.len; i++) {
        strbuf_addf(page_item(page), "[%s,", sources_file(sources, i)->own ? "true" : "false");
        page_add_string(page, short_path(sources, i));
        strbuf_add_str(&page->json, ",[");
        const char *text;
        for (int line = 1; (text = sources_line(sources, i, line)); line++)
            page_add_string(page, text);
        strbuf_add_str(&page->json, "]]");
    }
    strbuf_add_char(&page->json, ']');
}

void page_add_tables(struct page *page) {
    add_files(page);
    strbuf_addf(&page->json, ",\"origins\":[%s],\"texts\":[%s]}", strbuf_text(&page->origins),
                strbuf_text(&page->texts));
}

void page_release(struct page *page) {
    strbuf_release(&page->json);
    strbuf_release(&page->texts);
    strbuf_release(&page->origins);
    strmap_release(&page->text_index);
    strmap_release(&page->origin_index);
}
