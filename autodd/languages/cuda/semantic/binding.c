#include "autodd/languages/cuda/semantic/binding.h"

#include <string.h>

#include "autodd/languages/cuda/semantic/uses.h"

bool binding_init(struct binding *binding, const struct pass_context *c, uint32_t n) {
    *binding = (struct binding){0};
    for (uint32_t child = n + 1; child < c->nodes[n].after && c->nodes[child].kind == NODE_TEMPLATE_PARAMETER;
         child++) {
        if (binding->count == MAX_TEMPLATE_PARAMETERS)
            return false;
        if (c->nodes[child].first > c->nodes[n].header)
            binding->parameters[binding->count++] = child;
    }
    return binding->count;
}

static bool is_pack(const struct pass_context *c, const struct binding *binding, size_t i) {
    return c->nodes[binding->parameters[i]].flags & NODE_IS_PACK;
}

static struct span uses_within(const struct pass_context *c, uint32_t parameter, struct span range) {
    const struct symbol *symbol = &c->names->symbols.items[names_declared_by(c->unit, parameter)];
    struct span found = {symbol->first_use, symbol->first_use + symbol->use_count};
    while (found.first < found.end && c->names->uses[found.first] < range.first)
        found.first++;
    while (found.first < found.end && c->names->uses[found.end - 1] >= range.end)
        found.end--;
    return found;
}

// Takes "..." out of the range, for a pack that has one element or is spelt out in full.
static void draft_unpack(struct pass_context *c, struct span range) {
    for (uint32_t t = range.first; t < range.end; t++) {
        if (c->at[t].word == KW_ELLIPSIS && c->at[t - 1].word == KW_SIZEOF)
            draft_replace(c, t - 1, token_skip(c->tokens, t + 1), "1");
        else if (c->at[t].word == KW_ELLIPSIS)
            draft_delete(c, t, t + 1);
    }
}

void draft_substitute(struct pass_context *c, uint32_t parameter, const char *value, struct span range) {
    struct span uses = uses_within(c, parameter, range);
    for (uint32_t i = uses.first; i < uses.end; i++) {
        uint32_t t = c->names->uses[i];
        bool repeats_typename = c->at[t - 1].word == KW_TYPENAME && strncmp(value, "typename ", 9) == 0;
        if (*value)
            draft_replace(c, t - repeats_typename, t + 1, value);
        else
            draft_delete_item(c, t, t + 1 + (c->at[t + 1].word == KW_ELLIPSIS));
    }
    if (c->nodes[parameter].flags & NODE_IS_PACK && uses.first < uses.end)
        draft_unpack(c, range);
}

bool draft_binding(struct pass_context *c, const struct binding *binding, struct span range) {
    for (size_t i = 0; i < binding->count; i++) {
        struct span uses = uses_within(c, binding->parameters[i], range);
        if (binding->values[i])
            draft_substitute(c, binding->parameters[i], binding->values[i], range);
        else if (uses.first < uses.end)
            return false;
    }
    return true;
}

static const char *default_value(struct binding *binding, struct pass_context *c, size_t i) {
    const struct node *parameter = &c->nodes[binding->parameters[i]];
    if (!parameter->value)
        return NULL;
    struct span range = {parameter->value + 1, parameter->end};
    size_t drafted = c->draft.len;
    if (draft_binding(c, binding, range))
        return draft_take(c, range.first, range.end);
    c->draft.len = drafted;
    return NULL;
}

void binding_read_use(struct binding *binding, struct pass_context *c, uint32_t use, bool closed_only) {
    span_vec arguments = {0};
    bool has_list = token_opens(c->tokens, use + 1, '<');
    if (has_list)
        split_list(c->unit, use + 1, &arguments);
    bool may_deduce = c->nodes[c->nodes[binding->parameters[0]].parent].kind == NODE_FUNCTION || !has_list;
    for (size_t i = 0; i < binding->count; i++) {
        if (i >= arguments.len) {
            binding->values[i] = is_pack(c, binding, i) && !may_deduce ? "" : default_value(binding, c, i);
            continue;
        }
        struct span argument = arguments.items[i];
        if (is_pack(c, binding, i))
            argument.end = vec_last(&arguments).end;
        bool is_bare = c->nodes[binding->parameters[i]].flags & (NODE_IS_TYPE | NODE_IS_PACK);
        if (!closed_only || is_closed(c, argument))
            binding->values[i] =
                is_bare ? text_of(c, argument.first, argument.end) : operand_text(c, argument);
    }
    vec_release(&arguments);
}

void binding_read_fact(struct binding *binding, struct pass_context *c, const struct fact *fact) {
    const char *at = fact_text(c, fact);
    for (size_t i = 0; at && *at && i < binding->count; i++) {
        int len = 0;
        for (int depth = 0; at[len] && (depth || at[len] != ',' || is_pack(c, binding, i)); len++)
            depth += !!strchr("<([", at[len]) - !!strchr(">)]", at[len]);
        if (!binding->values[i] && *at != '?')
            binding->values[i] = text_format(c, "%.*s", len, at);
        at += len + strspn(at + len, ", ");
    }
}
