#include "autodd/testers/local/poison.h"

#include "common/base/alloc.h"
#include "common/base/str.h"
#include "common/syntax/ptx_outline.h"

// Any run of FILL_BYTE is a huge positive number, which no maximum hides. TRAP_BYTE is not text.
#define FILL_BYTE 0x5f
#define TRAP_BYTE 0xdd

struct rewrite {
    struct strbuf *out;
    const struct tokens *tokens;
    size_t copied; // bytes of the PTX
    int shared_byte;
    VEC(struct ptx_variable) outer_shared; // declared outside any function, so every kernel fills them
    int loops;
    bool in_kernel, in_user_asm;
};

static unsigned long long repeated(int byte, int bits) {
    return 0x0101010101010101ULL * (unsigned)byte >> (64 - bits);
}

// The threads of a block share the work of filling shared memory, and then wait for each other.
static void add_fill(struct rewrite *rewrite, const struct ptx_variable *variable) {
    bool shared = ptx_text_is(variable->space, "shared");
    char *size = variable->count ? xformat("%lld", (long long)variable->count * variable->bits / 8)
                                 : xstrdup("%dynamic_smem_size");
    struct strbuf *out = rewrite->out;
    int loop = rewrite->loops++;
    strbuf_add_str(out, "\n{ .reg .b32 %unset_at, %unset_step, %unset_n; .reg .b64 %unset_base, %unset_to;\n"
                        ".reg .pred %unset_done; mov.u32 %unset_at, 0; mov.u32 %unset_step, 1;\n");
    for (const char *axis = "xyz"; shared && *axis; axis++)
        strbuf_addf(
            out,
            "mov.u32 %%unset_n, %%tid.%c; mad.lo.u32 %%unset_at, %%unset_n, %%unset_step, %%unset_at;\n"
            "mov.u32 %%unset_n, %%ntid.%c; mul.lo.u32 %%unset_step, %%unset_step, %%unset_n;\n",
            *axis, *axis);
    strbuf_addf(out,
                "mov.u32 %%unset_n, %s; mov.u64 %%unset_base, %.*s;\n"
                "$L__unset%d: setp.ge.u32 %%unset_done, %%unset_at, %%unset_n; @%%unset_done bra $L__set%d;\n"
                "cvt.u64.u32 %%unset_to, %%unset_at; add.u64 %%unset_to, %%unset_to, %%unset_base;\n"
                "st.%s.u8 [%%unset_to], %d; add.u32 %%unset_at, %%unset_at, %%unset_step; bra $L__unset%d;\n"
                "$L__set%d: %s}\n",
                size, (int)variable->name.len, variable->name.at, loop, loop, shared ? "shared" : "local",
                shared ? rewrite->shared_byte : FILL_BYTE, loop, loop, shared ? "bar.sync 0; " : "");
    free(size);
}

static void add_register_fill(struct strbuf *out, const struct ptx_variable *family) {
    for (int64_t i = family->count; family->bits >= 16 && family->bits <= 64 && --i > 0;)
        strbuf_addf(out, "\nmov.b%d %.*s%lld, %#llx;", family->bits, (int)family->name.len, family->name.at,
                    (long long)i, repeated(FILL_BYTE, family->bits));
}

// `ld.shared.f32 %f5, [%r2];`, or the same with a generic address. Narrower values would match by chance.
static void add_trap(struct strbuf *out, struct ptx_instruction load) {
    static const char *const safe[] = {"param", "global", "const", "local"};
    struct ptx_text loaded, type = {0};
    if (!ptx_is_one_of(&load, "ld") || !ptx_next_operand(&load.operands, &loaded) || *loaded.at != '%')
        return;
    for (size_t i = 0; i < COUNT_OF(safe); i++)
        if (ptx_has_modifier(&load, safe[i]))
            return;
    for (struct ptx_text part; ptx_next_part(&load.opcode, &part);)
        type = part;
    int width = memchr(loaded.at, 'd', loaded.len) ? 64 : 32;
    if (ptx_type_bits(type) == width)
        strbuf_addf(out, "\n{ .reg .pred %%unset; setp.eq.b%d %%unset, %.*s, %#llx; @%%unset trap; }", width,
                    (int)loaded.len, loaded.at, repeated(TRAP_BYTE, width));
}

// nvcc's comments mark the user's own assembly, which is left alone.
static void copy_through(struct rewrite *rewrite, uint32_t token) {
    const char *text = rewrite->tokens->text + rewrite->copied;
    const char *end = rewrite->tokens->text + token_stop(rewrite->tokens, token);
    for (const char *at = text; (at = memchr(at, '/', (size_t)(end - at))); at++) {
        rewrite->in_user_asm |= str_starts_with(at, "// begin inline asm");
        rewrite->in_user_asm &= !str_starts_with(at, "// end inline asm");
    }
    strbuf_add(rewrite->out, text, (size_t)(end - text));
    rewrite->copied += (size_t)(end - text);
}

static void follow_variable(struct rewrite *rewrite, const struct ptx_variable *variable, bool in_body) {
    bool is_shared = ptx_text_is(variable->space, "shared");
    if (!in_body && is_shared)
        vec_push(&rewrite->outer_shared, *variable);
    else if (in_body && (is_shared ? rewrite->in_kernel : ptx_text_is(variable->space, "local")))
        add_fill(rewrite, variable);
    else if (in_body && variable->is_family)
        add_register_fill(rewrite->out, variable);
}

// Copies a statement, or up to the brace of its body, and adds what follows that.
static void follow_statement(struct rewrite *rewrite, const struct ptx_statement *statement) {
    copy_through(rewrite, statement->body ? statement->body : statement->end - 1);
    struct ptx_text text = ptx_statement_text(rewrite->tokens, statement);
    struct ptx_variable variable;
    if (rewrite->in_user_asm)
        return;
    if (statement->kind == PTX_FUNCTION && statement->body) {
        rewrite->in_kernel = ptx_is_kernel(rewrite->tokens, statement);
        for (size_t i = 0; rewrite->in_kernel && i < rewrite->outer_shared.len; i++)
            add_fill(rewrite, &rewrite->outer_shared.items[i]);
    } else if (statement->kind == PTX_DECLARATION && ptx_variable_read(text.at, text.len, &variable)) {
        follow_variable(rewrite, &variable, statement->depth > 0);
    } else if (statement->kind == PTX_INSTRUCTION && rewrite->shared_byte == TRAP_BYTE) {
        add_trap(rewrite->out, ptx_instruction_read(text.at, text.len));
    }
}

void poison_ptx(const struct strbuf *ptx, enum poison poison, struct strbuf *out) {
    struct tokens tokens;
    ptx_statement_vec statements = {0};
    tokens_read(&tokens, LANGUAGE_PTX, strbuf_text(ptx), ptx->len);
    ptx_outline_read(&statements, &tokens);
    struct rewrite rewrite = {
        .out = out, .tokens = &tokens, .shared_byte = poison == POISON_TRAP ? TRAP_BYTE : FILL_BYTE};
    for (size_t i = 0; i < statements.len; i++)
        follow_statement(&rewrite, &statements.items[i]);
    strbuf_add(out, strbuf_text(ptx) + rewrite.copied, ptx->len - rewrite.copied);
    vec_release(&rewrite.outer_shared);
    vec_release(&statements);
    tokens_release(&tokens);
}
