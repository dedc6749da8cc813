#include "irdump/listing/listing.h"

#include "irdump/text/scan.h"

static void index_functions(struct listing *listing, const struct target *target) {
    for (size_t i = 0; i < listing->functions.len; i++) {
        const char *name = listing->functions.items[i].name;
        *strmap_at(&listing->function_index, name, strlen(name)) = (int)i;
    }
    for (size_t i = 0; target && i < target->kernels.len; i++) {
        const char *name = target->kernels.items[i].name;
        int index = strmap_get(&listing->function_index, name, strlen(name));
        if (index >= 0) {
            listing->functions.items[index].is_kernel = true;
            listing->functions.items[index].kernel = &target->kernels.items[i];
        }
    }
}

void listing_parse(struct listing *listing, struct dump *dump, const struct target *target,
                   enum artifact stage, struct strbuf *text, const char *after) {
    *listing = (struct listing){.stage = stage, .sources = &dump->sources, .text = *text};
    *text = (struct strbuf){0};
    scan_blank_out_nuls(listing->text.data, listing->text.len);
    if (stage == STAGE_DEVICE)
        parse_device(listing);
    else if (stage_is_cxx(stage))
        parse_preprocessed(listing);
    else if (stage == STAGE_TTIR || stage == STAGE_TTGIR)
        parse_mlir(listing);
    else if (stage == STAGE_NVVM || stage == STAGE_LLIR)
        parse_nvvm(listing);
    else if (stage == STAGE_MIR)
        parse_mir(listing, after);
    else if (stage == STAGE_PTX)
        parse_ptx(listing);
    else if (stage == STAGE_SASS)
        parse_sass(listing);
    else
        BUG("%s is not a listing", artifact_names[stage]);
    listing_end_function(listing);
    index_functions(listing, target);
}

bool listing_load(struct listing *listing, struct dump *dump, const struct target *target,
                  enum artifact stage, const char *after, struct error *error) {
    *listing = (struct listing){0};
    struct strbuf text = {0};
    bool ok = dump_read(dump, target->files[stage], &text, error);
    if (ok)
        listing_parse(listing, dump, target, stage, &text, after);
    strbuf_release(&text);
    return ok;
}

void listing_append(struct listing *listing, struct listing *part) {
    size_t lines = listing->lines.len;
    int origins = (int)listing->origins.len;
    for (size_t i = 0; i < part->origins.len; i++) {
        vec_push(&listing->origins, part->origins.items[i]);
        vec_last(&listing->origins).caller += part->origins.items[i].caller == NO_ORIGIN ? 0 : origins;
    }
    for (size_t i = 0; i < part->lines.len; i++) {
        vec_push(&listing->lines, part->lines.items[i]);
        vec_last(&listing->lines).origin += part->lines.items[i].origin == NO_ORIGIN ? 0 : origins;
    }
    for (size_t i = 0; i < part->functions.len; i++) {
        struct function function = part->functions.items[i];
        function.first += lines;
        function.end += lines;
        *strmap_at(&listing->function_index, function.name, strlen(function.name)) =
            (int)listing->functions.len;
        vec_push(&listing->functions, function);
    }
    vec_release(&part->lines);
    vec_push(&listing->parts, *part);
    *part = (struct listing){0};
}

void listing_release(struct listing *listing) {
    for (size_t i = 0; i < listing->parts.len; i++)
        listing_release(&listing->parts.items[i]);
    vec_release(&listing->parts);
    strbuf_release(&listing->text);
    arena_release(&listing->arena);
    vec_release(&listing->lines);
    vec_release(&listing->origins);
    vec_release(&listing->functions);
    strmap_release(&listing->function_index);
}

const struct function *listing_find_function(const struct listing *listing, const char *name, size_t len) {
    int index = strmap_get(&listing->function_index, name, len);
    return index < 0 ? NULL : &listing->functions.items[index];
}

const struct origin *listing_place(const struct listing *listing, int origin) {
    const struct origin *origins = listing->origins.items;
    for (int at = origin; at != NO_ORIGIN; at = origins[at].caller)
        if (sources_file(listing->sources, origins[at].file)->own)
            return &origins[at];
    return origin == NO_ORIGIN ? NULL : &origins[origin];
}

bool listing_is_own(const struct listing *listing, int origin) {
    const struct origin *place = listing_place(listing, origin);
    return place && sources_file(listing->sources, place->file)->own;
}

int ptx_function_setting(const struct listing *ptx, const char *name, const char *directive) {
    const struct function *function = listing_find_function(ptx, name, strlen(name));
    for (size_t i = function ? function->first : 0;
         function && i < function->end && *ptx->lines.items[i].text != '{'; i++) {
        const char *at = skip_past(ptx->lines.items[i].text, directive);
        int64_t product = 1;
        while (at && product <= INT32_MAX && char_is_digit(*(at += strspn(at, ", \t")))) {
            product *= scan_number(at);
            at += word_length(at);
        }
        if (at)
            return product <= INT32_MAX ? (int)product : -1;
    }
    return -1;
}

struct ptx_instruction line_instruction(const struct line *line) {
    const char *at = line->text;
    if (*at == '%' && strstr(at, " = ")) // IR names its result first
        at = skip_past(at, " = ");
    if (str_starts_with(at, "tail "))
        at += strlen("tail ");
    return ptx_instruction_read(at, strlen(at));
}

const char *line_opcode(const struct line *line, size_t *len) {
    struct ptx_text opcode = line_instruction(line).opcode;
    *len = opcode.len;
    return opcode.at;
}

int listing_add_origin(struct listing *listing, int file, int line, int caller) {
    if (line <= 0) // the compiler's way to say that it does not know
        return caller;
    vec_push(&listing->origins, (struct origin){file, line, caller});
    return (int)listing->origins.len - 1;
}

struct line *listing_add_line(struct listing *listing, const char *text, enum line_kind kind, int origin) {
    bool indented = kind != LINE_LABEL && (*text == ' ' || *text == '\t');
    vec_push(&listing->lines, (struct line){.text = scan_blanks(text),
                                            .origin = origin,
                                            .address = -1,
                                            .live = -1,
                                            .kind = kind,
                                            .indent = indented ? 4 : 0});
    return &vec_last(&listing->lines);
}

void listing_begin_function(struct listing *listing, const char *name, size_t len, bool is_kernel) {
    listing_end_function(listing);
    const char *kept = arena_copy(&listing->arena, name, len);
    vec_push(&listing->functions, (struct function){kept, listing->lines.len, SIZE_MAX, is_kernel, NULL});
}

void listing_end_function(struct listing *listing) {
    if (listing->functions.len && vec_last(&listing->functions).end == SIZE_MAX)
        vec_last(&listing->functions).end = listing->lines.len;
}
