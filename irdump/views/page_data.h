// The dump as JSON for the page. See page/data.js for its layout.
#pragma once

#include "irdump/analysis/flow.h"
#include "irdump/views/scope.h"

// Lines refer to shared tables, since snapshots repeat most of their lines and lines most of their origins.
struct page {
    const struct view *view; // the one being written
    struct strbuf json, texts, origins;
    struct strmap text_index, origin_index;
};

// These add an item to an array or an object, after a comma if one is due.
struct strbuf *page_item(struct page *page);
void page_add_string(struct page *page, const char *text);
void page_add_name(struct page *page, const char *mangled);

// Adds the members of a listing, with the lines that are flagged.
void page_add_listing(struct page *page, const struct listing *listing, const bool *lines);
// Adds a view's stages and its kernels with their loops and findings, as one object. `names` has a short
// name for each kernel that is not skipped.
void page_add_module(struct page *page, const struct error *reasons, char *const **names);
// Adds the members for the pass slider and the flame graph.
void page_add_compile(struct page *page, const struct error *reasons, int stops);
// Ends the data with the shared tables. Release the page afterwards.
void page_add_tables(struct page *page);
void page_release(struct page *page);
