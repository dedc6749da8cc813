#include "kernels/host/functions/text.h"

#include "common/base/alloc.h"
#include "common/base/str.h"
#include "common/base/strbuf.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define NAME_CHARACTERS NAME_LETTERS "0123456789"

static const char *const coordinates[] = {"b", "h", "q", "k", "seq_q", "seq_k"};
static const char *const pair_members[] = {"batch", "head", "query", "key", "seq_q", "seq_k"};

bool text_allows_name(const char *name) {
    return strspn(name, NAME_LETTERS) && !name[strspn(name, NAME_CHARACTERS)] && !str_equal(name, "score") &&
           !str_starts_with(name, "kerf_") && str_index(coordinates, COUNT_OF(coordinates), name) < 0;
}

bool text_mentions(const char *body, const char *name) {
    for (size_t length; *body; body += length ? length : 1) {
        length = strspn(body, NAME_CHARACTERS);
        if (length == strlen(name) && str_starts_with(body, name))
            return true;
    }
    return false;
}

static void add_extra(const kerf_extra *extra, int index, struct strbuf *out) {
    if (extra->dims)
        strbuf_addf(out, "    const ExtraTensor<%d, %d, %s> %s = {kerf_extras[%d], kerf_tape};\n",
                    (int)extra->element, extra->dims, extra->differentiable ? "true" : "false", extra->name,
                    index);
    else
        strbuf_addf(out, "    const auto %s = extra_number<%d>(kerf_extras[%d]);\n", extra->name,
                    (int)extra->element, index);
}

// The compiler's messages then name the function, and count its own lines.
static void add_function(const kerf_attn_functions *functions, const char *name, const char *start,
                         const char *body, struct strbuf *out) {
    strbuf_addf(out,
                "#line 1 \"extras\"\nDEVICE %sPair kerf_at, const extra *kerf_extras, Tape &kerf_tape) {\n",
                start);
    for (size_t i = 0; i < COUNT_OF(coordinates); i++)
        strbuf_addf(out, "    const int %s = kerf_at.%s;\n", coordinates[i], pair_members[i]);
    for (int32_t i = 0; i < functions->extra_count; i++)
        add_extra(&functions->extras[i], i, out);
    strbuf_addf(out, "    {\n#line 1 \"%s\"\n%s\n}}\n", name, body);
}

char *text_of_functions(const kerf_attn_functions *functions) {
    struct strbuf out = {0};
    strbuf_add_str(&out, "\n// ---- the user's functions\n"
                         "#pragma nv_diag_error implicit_return_from_non_void_function\n"
                         "#pragma nv_diag_suppress declared_but_not_referenced\n");
    if (functions->score)
        add_function(functions, "score", "Dual user_score(Dual score, ", functions->score, &out);
    if (functions->mask)
        add_function(functions, "mask", "bool user_mask(", functions->mask, &out);
    return strbuf_detach(&out);
}
