// Removes attributes, flags, metadata and locations, and makes types plainer. LLVM gains attributes with each
// version, so there every word is taken for one unless it is known to be more.
#include <xxhash.h>

#include "autodd/languages/ssa/passes.h"
#include "autodd/languages/ssa/types.h"
#include "common/base/str.h"

#define LLVM_GRAMMAR                                                                                         \
    "x to label unwind global constant alias ifunc type opaque asm c within from caller triple datalayout "  \
    "... vscale any null undef poison zeroinitializer true false none catch filter atomic external "         \
    "eq ne ugt uge ult ule sgt sge slt sle oeq ogt oge olt ole one ord ueq une uno "                         \
    "unordered monotonic acquire release acq_rel seq_cst "                                                   \
    "xchg and nand or max min umax umin fadd fsub fmax fmin " LLVM_CONSTANT_OPCODES

enum scope {
    SCOPE_ANY,  // goes alone, with its kind, or with all others
    SCOPE_KIND, // alone or with its kind
    SCOPE_SAME, // only with its kind, which must agree
    SCOPE_SELF, // only alone
};

// One thing to trim.
struct trim {
    uint64_t kind;
    struct ir_span span;
    enum scope scope;
    float prior;
    bool is_item;
    struct ir_span kept; // stays in its place
    const char *text;    // or this does
};
typedef VEC(struct trim) trim_vec;

static uint64_t kind_of(const struct ir_module *m, uint32_t first, uint32_t end) {
    return XXH3_64bits(ir_text(&m->tokens, first), (size_t)ir_len(&m->tokens, first, end));
}

// The end of the attribute that starts with a word.
static uint32_t llvm_attribute_end(const struct ir_module *m, uint32_t t, uint32_t limit) {
    const struct ir_token *next = &m->at[t + 1];
    if (next->kind == '(' && next->start == m->at[t].stop)
        return ir_skip(&m->tokens, t + 1);
    if (ir_is(&m->tokens, t, "personality prefix prologue")) {
        uint32_t value = ir_type_end(m, t + 1);
        return ir_skip(&m->tokens, value + (m->at[value + 1].kind == '('));
    }
    if (next->kind == '=')
        return t + 3 < limit ? t + 3 : limit;
    return t + 1 + ir_is(&m->tokens, t, "align cc section gc partition code_model");
}

static void add_llvm_attribute(const struct ir_module *m, trim_vec *trims, uint32_t t, uint32_t end) {
    uint32_t first =
        t - (m->at[t - 1].kind == ',' && (m->at[end].kind == ',' || m->at[end].op != m->at[t].op));
    // These change what is compiled, or how.
    bool matters = ir_is(&m->tokens, t,
                         "internal private common appending byval elementtype immarg personality cleanup "
                         "ptx_kernel amdgpu_kernel \"target-features\" \"target-cpu\" noinline optnone");
    vec_push(trims, (struct trim){m->at[t].kind == '#' ? 0 : kind_of(m, t, t + 1),
                                  {first, end},
                                  matters ? SCOPE_KIND : SCOPE_ANY,
                                  .prior = matters ? 0.5f : 0.85f});
}

// The fields of a debug node, or the items of a plain one or of a structure.
static void add_items(const struct ir_module *m, trim_vec *trims, uint32_t open) {
    ir_span_vec items = {0};
    ir_split_group(&m->tokens, open, &items);
    for (struct ir_span *item = items.items; item < items.items + items.len; item++) {
        // A checksum and its kind go together.
        if (item + 1 < items.items + items.len && ir_is(&m->tokens, item->first, "checksumkind")) {
            item[1].first = item->first;
            continue;
        }
        bool is_field = m->at[item->first + 1].kind == ':';
        bool is_required = ir_is(&m->tokens, item->first,
                                 "tag scope file filename directory baseType unit language types var expr");
        uint64_t kind = kind_of(m, open - 1, open) * 31 + kind_of(m, item->first, item->first + 1);
        vec_push(trims, (struct trim){kind, *item, is_field ? SCOPE_KIND : SCOPE_SELF,
                                      .prior = is_required ? 0.1f
                                               : is_field  ? 0.8f
                                                           : 0.4f,
                                      .is_item = true});
    }
    vec_release(&items);
}

// An array or a vector becomes its element, and a structure a byte.
static void add_llvm_type(const struct ir_module *m, trim_vec *trims, uint32_t first, uint32_t end) {
    for (uint32_t t = first; t < end; t++) {
        uint32_t after = ir_skip(&m->tokens, t);
        struct trim trim = {kind_of(m, t, after), {t, after}, SCOPE_SAME, .prior = 0.25f};
        if (m->at[t + 1].kind == '(' && ir_is(&m->tokens, t, "addrspace")) {
            trim.span.end = ir_skip(&m->tokens, t + 1);
            trim.kind = kind_of(m, t, trim.span.end);
        } else if (after > t + 4 && ir_is(&m->tokens, t + 2, "x")) {
            trim.kept = (struct ir_span){t + 3, after - 1};
        } else if (m->at[t].kind == '{' && ir_is(&m->tokens, t - 1, "type")) {
            add_items(m, trims, t);
            continue;
        } else if (m->at[t].kind == '%' || m->at[t].kind == '{') {
            trim.text = "i8";
        } else {
            continue;
        }
        vec_push(trims, trim);
    }
}

static bool opens_node(const struct ir_module *m, uint32_t t) {
    return m->at[t].partner > t && (m->at[t - 1].kind == '!' || m->at[t - 1].kind == IR_OTHER);
}

static void find_llvm_trims(const struct ir_module *m, uint32_t o, trim_vec *trims) {
    const struct ir_op *op = &m->ops.items[o];
    bool has_strings = op->is_function || ir_opcode_is(m, o, "attributes");
    for (uint32_t t = op->first, next; t < op->end; t = next) {
        const struct ir_token *token = &m->at[t];
        uint32_t type_end = token->name && !ir_is_use(m, t) ? t : ir_type_end(m, t);
        next = ir_next_own(m, t);
        if (!op->blocks && op->is_function && ir_is_value(m, token->name)) {
            add_llvm_attribute(m, trims, t, next); // a declaration's parameters need no names
        } else if (t == op->opcode || (token->name && !ir_is_use(m, t)) ||
                   (token->kind == '{' && token[-1].kind == '=')) {
            continue;
        } else if (opens_node(m, t)) {
            for (next = t; next < token->partner; next++)
                if (opens_node(m, next))
                    add_items(m, trims, next);
        } else if (type_end > t || (token[1].kind == '(' && ir_is(&m->tokens, t, "addrspace"))) {
            add_llvm_type(m, trims, t, next = type_end > t ? type_end : ir_skip(&m->tokens, t + 1));
        } else if (token->kind == '!' && token[1].kind == '!' && t + 1 < op->end) {
            add_llvm_attribute(m, trims, t, next = t + 2);
        } else if (token->kind == '#' || (token->kind == IR_STRING && has_strings) ||
                   (token->kind == IR_WORD && !ir_is(&m->tokens, t, LLVM_GRAMMAR))) {
            add_llvm_attribute(m, trims, t, next = llvm_attribute_end(m, t, op->end));
        }
    }
}

// An attribute with its dialect's prefix is one that the operation itself does not know.
static void add_dictionary(const struct ir_module *m, trim_vec *trims, uint32_t open) {
    ir_span_vec items = {0};
    ir_split_group(&m->tokens, open, &items);
    bool is_wrapped = m->at[open - 1].kind == '<', is_named = ir_is(&m->tokens, open - 1, "attributes");
    bool is_needed = false, all_foreign = true;
    for (const struct ir_span *item = items.items; item < items.items + items.len; item++) {
        bool is_foreign = is_named || ir_contains(&m->tokens, item->first, ". _attrs");
        all_foreign &= is_foreign;
        if (ir_is(&m->tokens, item->first, "sym_name function_type callee value operandSegmentSizes"))
            is_needed = true;
        else if (items.len > 1)
            vec_push(trims, (struct trim){kind_of(m, item->first, item->first + 1), *item, SCOPE_KIND,
                                          .prior = is_foreign ? 0.7f : 0.2f, .is_item = true});
        if (item->end == item->first + 5 && m->at[item->first + 2].kind == IR_NUMBER)
            vec_push(trims, (struct trim){~kind_of(m, item->first, item->first + 1),
                                          {item->end - 2, item->end},
                                          SCOPE_KIND,
                                          .prior = 0.1f});
    }
    struct ir_span whole = {open - (is_wrapped || is_named), m->at[open].partner + 1 + is_wrapped};
    if (!is_needed && m->at[open - 1].kind != '=')
        vec_push(trims, (struct trim){kind_of(m, open, open + 2) + 1, whole, SCOPE_KIND,
                                      .prior = all_foreign ? 0.7f : 0.15f});
    vec_release(&items);
}

// A shaped type loses its layout, or becomes its element.
static void add_mlir_type(struct pass_context *c, trim_vec *trims, uint32_t t) {
    const struct ir_module *m = c->m;
    uint32_t close = m->at[t + 1].partner, comma = ir_find(&m->tokens, t + 2, close, ',');
    const char *shape = ir_text(&m->tokens, t + 2), *element = shape + strspn(shape, "0123456789x?[]");
    if (comma)
        vec_push(trims, (struct trim){kind_of(m, comma, close), {comma, close}, SCOPE_SAME, .prior = 0.15f});
    else if (close && element < ir_text(&m->tokens, close) && !ir_is(&m->tokens, t, "memref"))
        vec_push(trims,
                 (struct trim){kind_of(m, t, close),
                               {t, close + 1},
                               SCOPE_SAME,
                               0.08f,
                               .text = sketch_format(&c->cut->sketch, "%.*s",
                                                     (int)(ir_text(&m->tokens, close) - element), element)});
}

// The end of an optional clause that starts with a word: "fastmath<fast>", "evictionPolicy = evict_last".
static uint32_t mlir_clause_end(const struct ir_module *m, uint32_t t) {
    const struct ir_token *token = &m->at[t];
    if (token[1].kind == '(')
        return token[1].partner == t + 2 || ir_is(&m->tokens, t, "loc") ? ir_skip(&m->tokens, t + 1) : t;
    if (token[1].kind == '=')
        return token[2].kind == IR_WORD || token[2].kind == IR_NUMBER ? t + 3 : t;
    if (token[1].kind == '<')
        return token[-1].kind == '%' ? ir_skip(&m->tokens, t + 1) : t;
    if (ir_is_passive(m, token->op)) // a declaration must be private
        return t;
    return t + ir_is(&m->tokens, t,
                     "public private internal external inbounds nuw nsw nusw exact disjoint nneg volatile "
                     "invariant kernel constant");
}

static void find_mlir_trims(struct pass_context *c, uint32_t o, trim_vec *trims) {
    const struct ir_module *m = c->m;
    const struct ir_op *op = &m->ops.items[o];
    for (uint32_t t = op->opcode + 1, next, plain_until = 0; t < op->end; t = next) {
        const struct ir_token *token = &m->at[t];
        uint32_t clause_end =
            token->kind == IR_WORD && token[-1].kind != '=' && t >= plain_until ? mlir_clause_end(m, t) : t;
        next = ir_next_own(m, t);
        if (token[1].kind == '<' && ir_is(&m->tokens, t, "tensor vector memref")) {
            add_mlir_type(c, trims, t);
        } else if (clause_end > t) {
            bool is_location = ir_is(&m->tokens, t, "loc");
            vec_push(trims,
                     (struct trim){kind_of(m, t, t + 1),
                                   {t - (token[-1].kind == ',' && token[1].kind == '='), next = clause_end},
                                   is_location ? SCOPE_ANY : SCOPE_KIND,
                                   .prior = is_location ? 0.9f : 0.6f});
        } else if (token->kind == IR_ARROW && token[1].partner == t + 2 && token[-1].kind != ')') {
            vec_push(trims, (struct trim){0, {t, t + 3}, SCOPE_SELF, .prior = 0.8f});
        } else if (token->partner > t && t >= plain_until && !token->opens_region && token->kind != '(') {
            bool is_properties = token->kind == '<' && token[1].kind == '{' && token[-1].kind != '#';
            if (token->kind == '{' || is_properties)
                add_dictionary(m, trims, t + is_properties);
            plain_until = token->partner;
        }
    }
}

static int compare_trims(const void *left, const void *right) {
    const struct trim *a = left, *b = right;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    return (a->span.first > b->span.first) - (a->span.first < b->span.first);
}

static trim_vec find_trims(struct pass_context *c) {
    trim_vec trims = {0};
    FOR_OPS (o, c->m)
        if (!c->m->is_llvm)
            find_mlir_trims(c, o, &trims);
        else if (c->m->at[c->m->ops.items[o].first].kind != '$') // a comdat is all grammar
            find_llvm_trims(c->m, o, &trims);
    vec_sort(&trims, compare_trims);
    return trims;
}

static void cut_trim(struct ir_cut *cut, const struct trim *trim) {
    if (trim->is_item) {
        cut_remove_item(cut, trim->span);
    } else if (trim->kept.first) {
        cut_remove(cut, trim->span.first, trim->kept.first);
        cut_remove(cut, trim->kept.end, trim->span.end);
    } else {
        cut_replace(cut, trim->span.first, trim->span.end, trim->text ? trim->text : "");
    }
    cut->is_deep = false;
}

// All at once, and each kind at once.
void propose_ir_attribute_kinds(struct pass_context *c) {
    trim_vec trims = find_trims(c);
    for (size_t i = 0; i < trims.len; i++)
        if (trims.items[i].scope == SCOPE_ANY)
            cut_trim(c->cut, &trims.items[i]);
    cut_emit_with_prior(c->cut, 0, 1, 0.6f);
    for (size_t first = 0, end = 0; first < trims.len; first = end) {
        const struct trim *trim = &trims.items[first];
        while (end < trims.len && trims.items[end].kind == trim->kind)
            end++;
        if (trim->scope == SCOPE_SELF || (trim->scope != SCOPE_SAME && end == first + 1))
            continue;
        for (size_t i = first; i < end; i++)
            cut_trim(c->cut, &trims.items[i]);
        cut_emit_with_prior(c->cut, 0, trim->kind, 0.9f * trim->prior);
    }
    vec_release(&trims);
}

void propose_ir_attributes(struct pass_context *c) {
    trim_vec trims = find_trims(c);
    for (const struct trim *trim = trims.items; trim < trims.items + trims.len; trim++) {
        if (trim->scope == SCOPE_SAME)
            continue;
        cut_trim(c->cut, trim);
        cut_emit_with_prior(c->cut, trim->span.end - 1, trim->span.end - trim->span.first, trim->prior);
    }
    vec_release(&trims);
}
