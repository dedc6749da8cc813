// Replaces a template by one of its instantiations, or removes one parameter along with its arguments.
#include <string.h>

#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/binding.h"
#include "autodd/languages/cuda/semantic/uses.h"

enum { MAX_INSTANCES = 3 };

struct template {
    uint32_t node;
    index_vec parts; // nodes that repeat its header: redeclarations, and members defined outside
    index_vec sites; // names that may be followed by its arguments
    bool is_specialized;
    struct binding instances[MAX_INSTANCES];
    uint64_t hashes[MAX_INSTANCES];
    size_t instance_count;
};

static struct span past_header(const struct pass_context *c, uint32_t n) {
    return (struct span){c->nodes[n].header, c->nodes[n].end};
}

static bool is_in_parts(const struct pass_context *c, const struct template *template, uint32_t t) {
    for (size_t i = 0; i < template->parts.len; i++)
        if (node_holds(&c->nodes[template->parts.items[i]], t))
            return true;
    return false;
}

static bool gather(struct pass_context *c, uint32_t n, size_t count, struct template *template) {
    uint32_t symbol = names_declared_by(c->unit, n), first = c->names->symbols.items[symbol].declaration;
    struct binding other;
    template->node = n;
    template->parts.len = template->instance_count = template->is_specialized = 0;
    vec_push(&template->parts, n);
    if (!names_uses(c->names, symbol, MAX_COUPLED_USES, &template->sites) ||
        (symbol && !leads_few_declarations(c, first)))
        return false;
    for (size_t i = 0; i < template->sites.len; i++) {
        uint32_t t = template->sites.items[i], owner = c->unit->owner[t];
        if (owner != n && t < c->nodes[owner].name && c->nodes[owner].header &&
            c->at[use_extent(c, t).end].word == KW_SCOPE && t >= c->nodes[owner].type_end &&
            binding_init(&other, c, owner) && other.count == count)
            vec_push(&template->parts, owner);
    }
    FOR_DECLARATIONS (d, c->names, symbol) {
        const struct node *node = &c->nodes[d];
        if (node->flags & NODE_SPECIALIZES) {
            template->is_specialized = true;
            vec_push(&template->sites, node->name);
        } else if (d != n && binding_init(&other, c, d) && other.count == count) {
            if (!c->nodes[n].body && (node->body || d < n))
                return false;
            if (!node->body)
                vec_push(&template->parts, d);
        }
    }
    return true;
}

static void add_instance(struct template *template, const struct binding *binding) {
    uint64_t hash = 0;
    for (size_t i = 0; i < binding->count; i++)
        hash = binding->values[i] ? mix_numbers(hash, hash_text(binding->values[i])) : hash;
    for (size_t i = 0; i < template->instance_count; i++)
        hash = template->hashes[i] == hash ? 0 : hash;
    if (!hash || template->instance_count == MAX_INSTANCES)
        return;
    template->hashes[template->instance_count] = hash;
    template->instances[template->instance_count++] = *binding;
}

static bool is_complete(const struct binding *binding) {
    for (size_t i = 0; i < binding->count; i++)
        if (!binding->values[i])
            return false;
    return true;
}

// What the source says outranks the facts, which may be older than the last edits.
static void find_instances(struct pass_context *c, struct template *template, const struct binding *blank) {
    bool has_gaps = false;
    for (size_t i = 0; i < template->sites.len; i++) {
        uint32_t site = template->sites.items[i];
        if (is_in_parts(c, template, site) || c->nodes[c->unit->owner[site]].name == site)
            continue;
        struct binding binding = *blank;
        binding_read_use(&binding, c, site, true);
        binding_read_fact(&binding, c, fact_on(c, FACT_ARGUMENTS, site));
        has_gaps |= !is_complete(&binding);
        if (!is_complete(&binding))
            binding_read_fact(&binding, c, fact_on(c, FACT_ARGUMENTS, c->nodes[template->node].name));
        add_instance(template, &binding);
    }
    for (const struct fact *fact = fact_on(c, FACT_ARGUMENTS, c->nodes[template->node].name);
         fact && has_gaps; fact = facts_next(c->facts, fact)) {
        struct binding binding = *blank;
        binding_read_fact(&binding, c, fact);
        add_instance(template, &binding);
    }
}

// The last declaration after `t` that a value needs, as an outermost node; or 0.
static uint32_t declared_later(const struct pass_context *c, const char *value, uint32_t t) {
    uint32_t latest = 0;
    const char *end = value + strlen(value);
    for (struct word name; (name = next_identifier(&value, end)).len;) {
        uint32_t symbol = c->names->first_of_word[word_find(&c->tokens->table, name.text, name.len)];
        const struct symbol *found = &c->names->symbols.items[symbol];
        if (symbol && !found->next_of_word && c->nodes[found->declaration].kind != NODE_NAMESPACE &&
            c->nodes[found->declaration].first >= t && found->declaration > latest)
            latest = found->declaration;
    }
    return latest ? node_outermost(c->unit, latest) : 0;
}

// A value may name what is declared after the template. Then one of the two has to move.
static void draft_reordering(struct pass_context *c, const struct template *template, uint32_t later) {
    const struct node *own = &c->nodes[node_outermost(c->unit, template->node)], *other = &c->nodes[later];
    bool is_needed_before = false;
    for (size_t i = 0; i < template->sites.len; i++)
        is_needed_before |= template->sites.items[i] >= own->end && template->sites.items[i] < other->end;
    const struct node *moved = is_needed_before ? other : own;
    const char *text = draft_take(c, moved->first, moved->end);
    draft_delete(c, moved->first, moved->end);
    if (is_needed_before)
        draft_replace(c, own->first, own->first, text_format(c, "%s\n", text));
    else
        draft_insert_after(c, other->end - 1, text_format(c, "\n%s", text));
}

static void draft_sites(struct pass_context *c, const struct template *template, size_t first, size_t end,
                        size_t count) {
    span_vec arguments = {0};
    for (size_t i = 0; i < template->sites.len; i++) {
        uint32_t open = template->sites.items[i] + 1;
        if (!token_opens(c->tokens, open, '<'))
            continue;
        split_list(c->unit, open, &arguments);
        if (end - first == count) {
            draft_delete(c, open, token_skip(c->tokens, open));
            draft_delete(c, open - 1 - (c->at[open - 2].word == KW_TEMPLATE), open - 1);
        } else if (first < arguments.len) {
            draft_delete_item(c, arguments.items[first].first,
                              end == count ? vec_last(&arguments).end : arguments.items[first].end);
        }
    }
    vec_release(&arguments);
}

// Removes the parameters [first, end), and puts values, or else plain guesses, in their place.
static void draft_without(struct pass_context *c, const struct template *template,
                          const struct binding *values, size_t first, size_t end) {
    uint32_t later = 0;
    for (size_t part = 0; part < template->parts.len; part++) {
        uint32_t n = template->parts.items[part];
        struct binding own;
        binding_init(&own, c, n);
        for (size_t i = first; i < end; i++) {
            const char *value = values->values[i]                                  ? values->values[i]
                                : c->nodes[own.parameters[i]].flags & NODE_IS_TYPE ? "int"
                                                                                   : "1";
            uint32_t needed = declares_something_used(c, own.parameters[i])
                                  ? declared_later(c, value, c->nodes[node_outermost(c->unit, n)].end)
                                  : 0;
            later = !part && needed > later ? needed : later;
            draft_substitute(c, own.parameters[i], value, past_header(c, n));
            draft_delete_node(c, own.parameters[i]);
        }
        if (end - first == own.count)
            draft_delete(c, c->nodes[n].header - 1, c->nodes[n].head);
    }
    draft_sites(c, template, first, end, values->count);
    if (later)
        draft_reordering(c, template, later);
}

static bool instances_agree(const struct template *template, size_t parameter) {
    const char *first = template->instances[0].values[parameter];
    for (size_t i = 1; i < template->instance_count; i++) {
        const char *other = template->instances[i].values[parameter];
        if (!other || strcmp(first, other) != 0)
            return false;
    }
    return template->instance_count < MAX_INSTANCES;
}

static void propose_template(struct pass_context *c, struct template *template, const struct binding *blank) {
    uint32_t anchor = c->nodes[template->node].header;
    find_instances(c, template, blank);
    for (size_t i = 0; i < template->instance_count && !template->is_specialized; i++) {
        draft_without(c, template, &template->instances[i], 0, blank->count);
        draft_set_exact(c, template->instance_count == 1 && is_complete(&template->instances[i]));
        draft_emit(c, anchor, template->hashes[i],
                   template->instance_count > 1           ? 0.25f
                   : is_complete(&template->instances[i]) ? 0.7f
                                                          : 0.3f);
    }
    for (size_t i = 0; i < blank->count && !(template->is_specialized && blank->count == 1); i++) {
        bool is_used = declares_something_used(c, blank->parameters[i]);
        const struct binding *known =
            template->instance_count && template->instances[0].values[i] ? &template->instances[0] : NULL;
        if (known && blank->count > 1) {
            draft_without(c, template, known, i, i + 1);
            draft_set_exact(c, !template->is_specialized && instances_agree(template, i));
            draft_emit(c, c->nodes[blank->parameters[i]].first, is_used ? hash_text(known->values[i]) : 0,
                       is_used ? 0.4f : 0.8f);
        }
        if (is_used || !known) {
            draft_without(c, template, blank, i, i + 1);
            draft_emit(c, c->nodes[blank->parameters[i]].first, is_used, is_used ? 0.15f : 0.8f);
        }
    }
}

void propose_templates(struct pass_context *c) {
    struct template template = {0};
    FOR_NODES (n, c) {
        struct binding blank;
        if (c->nodes[n].header && !(c->nodes[n].flags & NODE_SPECIALIZES) && binding_init(&blank, c, n) &&
            gather(c, n, blank.count, &template))
            propose_template(c, &template, &blank);
    }
    vec_release(&template.parts);
    vec_release(&template.sites);
}

// Makes a specialisation the only definition: a plain class if it is a full one, else the primary template.
void propose_specializations(struct pass_context *c) {
    index_vec uses = {0};
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        uint32_t symbol = node->flags & NODE_SPECIALIZES ? names_declared_by(c->unit, n) : 0;
        if (!symbol || !node->header ||
            !leads_few_declarations(c, c->names->symbols.items[symbol].declaration) ||
            !names_uses(c->names, symbol, MAX_COUPLED_USES, &uses))
            continue;
        bool is_full = c->at[node->header + 1].word == '>';
        vec_push(&uses, node->name);
        for (size_t i = is_full ? 0 : uses.len - 1; i < uses.len; i++)
            if (token_opens(c->tokens, uses.items[i] + 1, '<'))
                draft_delete(c, uses.items[i] + 1, token_skip(c->tokens, uses.items[i] + 1));
        if (is_full)
            draft_delete(c, node->header - 1, node->head);
        FOR_DECLARATIONS (other, c->names, symbol)
            if (other != n)
                draft_delete_node(c, other);
        draft_emit(c, node->name, 0, is_full ? 0.4f : 0.2f);
    }
    vec_release(&uses);
}
