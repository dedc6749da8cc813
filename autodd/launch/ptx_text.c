#include "autodd/launch/ptx_text.h"

#include "common/base/alloc.h"
#include "common/base/str.h"
#include "common/base/strmap.h"
#include "common/syntax/ptx_outline.h"

struct outline_of_ptx {
    struct tokens tokens;
    ptx_statement_vec statements;
};

static struct outline_of_ptx read_ptx(const char *ptx) {
    struct outline_of_ptx outline = {0};
    tokens_read(&outline.tokens, LANGUAGE_PTX, ptx, strlen(ptx));
    ptx_outline_read(&outline.statements, &outline.tokens);
    return outline;
}

static void release(struct outline_of_ptx *outline) {
    tokens_release(&outline->tokens);
    vec_release(&outline->statements);
}

// Marks the tokens that go, and those that start a line.
static void mark_tokens(const struct outline_of_ptx *outline, const char *kernel, bool *dropped,
                        bool *starts) {
    const struct tokens *tokens = &outline->tokens;
    for (size_t i = 0; i < outline->statements.len; i++) {
        const struct ptx_statement *statement = &outline->statements.items[i];
        bool is_other_kernel = statement->kind == PTX_FUNCTION && ptx_is_kernel(tokens, statement) &&
                               !token_is(tokens, statement->name, kernel);
        for (uint32_t t = statement->first;
             (statement->kind == PTX_DEBUG || is_other_kernel) && t < statement->end; t++)
            dropped[t] = true;
        starts[statement->first] = true;
    }
}

void ptx_add_tidied(const char *ptx, const char *kernel, struct strbuf *out) {
    struct outline_of_ptx outline = read_ptx(ptx);
    const struct tokens *tokens = &outline.tokens;
    bool *dropped = xcalloc(tokens->end + 1, sizeof *dropped),
         *starts = xcalloc(tokens->end + 1, sizeof *starts);
    mark_tokens(&outline, kernel, dropped, starts);
    int depth = 0;
    for (uint32_t t = 1; t < tokens->end; t++) {
        struct word word = token_text(tokens, t);
        if (dropped[t])
            continue;
        bool is_setting = token_is(tokens, t, ",") && token_is(tokens, t + 1, "debug");
        t += is_setting; // ".target sm_90, debug" is an error without the information
        depth -= tokens->at[t].word == '}';
        if (out->len && (starts[t] || tokens->at[t].starts_line))
            strbuf_add_str(out, depth > 0 || (!starts[t] && word.text[0] == '.') ? "\n  " : "\n");
        else if (out->len && tokens->at[t].follows_space)
            strbuf_add_char(out, ' ');
        depth += tokens->at[t].word == '{';
        strbuf_add(out, word.text, is_setting ? 0 : word.len);
    }
    strbuf_add_char(out, '\n');
    free(starts);
    free(dropped);
    release(&outline);
}

void ptx_add_with_lines(const char *ptx, const char *name, struct strbuf *out) {
    struct outline_of_ptx outline = read_ptx(ptx);
    size_t done = 0, line = 1;
    for (size_t i = 0; i < outline.statements.len; i++) {
        const struct ptx_statement *statement = &outline.statements.items[i];
        if (statement->kind != PTX_INSTRUCTION)
            continue;
        for (size_t start = outline.tokens.at[statement->first].start; done < start; done++) {
            line += ptx[done] == '\n';
            strbuf_add_char(out, ptx[done]);
        }
        strbuf_addf(out, "\n.loc 1 %zu 0\n", line);
    }
    strbuf_addf(out, "%s\n.file 1 \"%s\"\n", ptx + done, name);
    release(&outline);
}

// Returns how many are new. %tid.x and its like are never written.
static size_t note_registers(struct strmap *seen, struct ptx_text text) {
    size_t before = seen->len;
    for (struct ptx_text name; ptx_next_name(&text, &name);)
        if (name.at[0] == '%' && !memchr(name.at, '.', name.len))
            strmap_number(seen, name.at, name.len);
    return seen->len - before;
}

size_t ptx_count_unset(const char *ptx) {
    struct outline_of_ptx outline = read_ptx(ptx);
    struct strmap seen = {0};
    size_t unset = 0;
    for (size_t i = 0; i < outline.statements.len; i++) {
        const struct ptx_statement *statement = &outline.statements.items[i];
        struct ptx_text text = ptx_statement_text(&outline.tokens, statement), first;
        if (statement->kind != PTX_INSTRUCTION)
            continue;
        struct ptx_instruction instruction = ptx_instruction_read(text.at, text.len);
        bool has_operand = ptx_next_operand(&instruction.operands, &first);
        unset += note_registers(&seen, instruction.guard) + note_registers(&seen, instruction.operands);
        size_t in_first = has_operand ? note_registers(&seen, first) : 0;
        unset += has_operand && first.at[0] == '[' ? in_first : 0;
    }
    strmap_release(&seen);
    release(&outline);
    return unset;
}
