#include "replay/export/export.h"

#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/embedded.h"
#include "common/base/lines.h"
#include "common/base/output.h"
#include "common/base/path.h"
#include "common/base/regex.h"
#include "common/base/safe_text.h"
#include "common/base/str.h"
#include "replay/bundle/describe.h"
#include "replay/export/source.h"
#include "replay/export/statements.h"
#include "replay/run/code.h"

extern const struct embedded_file export_files[];

const char *const code_form_names[CODE_FORMS] = {"source", "ptx", "cubin"};

struct blob code_in_form(const struct bundle_module *module, enum code_form form) {
    return form == CODE_SOURCE ? module->source : form == CODE_PTX ? module->ptx : module->cubin;
}

enum code_form code_best_form(const struct bundle_module *module) {
    return module->source.size ? CODE_SOURCE : module->ptx.size ? CODE_PTX : CODE_CUBIN;
}

void export_flags(const struct bundle *bundle, enum code_form form, struct strlist *flags) {
    if (form != CODE_SOURCE)
        return;
    const struct bundle_module *module = bundle->modules.items;
    const char *architecture = code_architecture(bundle);
    strlist_add_owned(flags, xformat("-arch=compute_%s", architecture + strlen("sm_")));
    strlist_add_owned(flags, xformat("-code=%s", architecture));
    strlist_add(flags, "-lineinfo");
    struct strbuf source = {0};
    source_add_flat(module, &source);
    // What NVRTC and nvcc both take, and that bears on the code.
    unsigned roles = ROLE_DEFINE | ROLE_UNDEFINE | ROLE_STANDARD |
                     (strstr(strbuf_text(&source), "#include") ? ROLE_INCLUDE_DIR : 0);
    struct regex *others =
        regex_compile("^--?(ftz|fmad|prec-div|prec-sqrt|maxrregcount|use_fast_math)(=|$)", NULL);
    struct compiler_command recorded = code_options(module);
    for (size_t i = 0; i < recorded.arguments.len; i++) {
        const struct compiler_argument *argument = &recorded.arguments.items[i];
        if (argument->role & roles || regex_matches(others, argument->words.items[0]))
            strlist_add_all(flags, &argument->words);
    }
    compiler_command_release(&recorded);
    regex_free(others);
    strbuf_release(&source);
}

void export_add_comment(struct strbuf *out, const char *label, const char *text) {
    strbuf_addf(out, "// %s", label);
    safe_add_name(out, text);
    while (strchr("\\ ", out->data[out->len - 1])) // a backslash would join the next line to it
        strbuf_set_len(out, out->len - 1);
    strbuf_add_char(out, '\n');
}

void export_add_heading(const struct bundle *bundle, const struct export_request *request,
                        struct strbuf *out) {
    struct strbuf kernel = {0}, build = {0};
    struct strlist words = {0};
    describe_kernel(&vec_last(&bundle->launches), &kernel);
    strlist_add(&words, "nvcc");
    export_flags(bundle, request->form, &words);
    strlist_add(&words, output_is_stdout(request->path) ? "repro.cu" : path_basename(request->path));
    strlist_join_shell(&words, &build);
    strbuf_addf(&build, " -o repro && %s./repro", bundle->fault ? "compute-sanitizer " : "");
    export_add_comment(out, "Kernel:   ", kernel.data);
    if (bundle->command)
        export_add_comment(out, "Program:  ", bundle->command);
    if (bundle->gpu)
        export_add_comment(out, "GPU:      ", bundle->gpu);
    if (bundle->fault)
        export_add_comment(out, "Fault:    ", bundle->fault_text);
    for (size_t i = 0; i < bundle->gaps.len; i++)
        export_add_comment(out, "Missing:  ", bundle->gaps.items[i]);
    export_add_comment(out, "Command:  ", build.data);
    strlist_release(&words);
    strbuf_release(&build);
    strbuf_release(&kernel);
}

static bool uses(const char *text, struct regex_span name) {
    char *word = xmemdup(name.start, name.len);
    bool found = line_has_word((struct line){text, strlen(text)}, word);
    free(word);
    return found;
}

// Adds the paragraphs from `paragraph` on that the statements use, themselves or through one further down.
static void add_helpers(const char *paragraph, const char *statements, const struct regex *definition,
                        struct strbuf *out) {
    const char *gap = strstr(paragraph, "\n\n");
    size_t len = gap ? (size_t)(gap - paragraph) + 1 : strlen(paragraph);
    struct strbuf later = {0};
    struct regex_span found[2];
    if (gap)
        add_helpers(gap + 2, statements, definition, &later);
    if (regex_search(definition, paragraph, len, found, COUNT_OF(found)) &&
        (uses(statements, found[1]) || uses(strbuf_text(&later), found[1])))
        strbuf_addf(out, "%.*s\n", (int)len, paragraph);
    strbuf_add_str(out, strbuf_text(&later));
    strbuf_release(&later);
}

static void add_harness(const char *statements, struct strbuf *out) {
    struct strbuf helpers = {0};
    struct regex *definition = regex_compile("^\\w.*?(\\w+)(?:[(;]| \\{)", NULL);
    add_helpers(embedded_find(export_files, "harness.cuh"), statements, definition, &helpers);
    strbuf_addf(
        out, "%s#include <cstdio>\n#include <cstdlib>\n#include <cstring>\n%s\nnamespace kerf_repro {\n\n%s",
        strstr(helpers.data, "ldexp") ? "#include <cmath>\n" : "",
        strstr(helpers.data, "dlopen") ? "#include <dlfcn.h>\n" : "", helpers.data);
    regex_free(definition);
    strbuf_release(&helpers);
}

static void add_ptx(struct blob ptx, struct strbuf *out) {
    char end[32] = ")ptx\"";
    for (int i = 0; memmem(ptx.data, ptx.size, end, strlen(end)); i++)
        snprintf(end, sizeof end, ")ptx%d\"", i);
    strbuf_addf(out, "const char ptx[] = R\"%.*s(\n%.*s%s;\n", (int)strlen(end) - 2, end + 1, (int)ptx.size,
                (const char *)ptx.data, end);
}

// The code comes first where it can, for the reader. The macros of a source must not reach the helpers.
static void add_program(const struct statements *statements, const char *data_name, struct strbuf *out) {
    const struct bundle_module *module = statements->bundle->modules.items;
    enum code_form form = statements->request->form;
    if (form == CODE_PTX) {
        add_ptx(module->ptx, out);
        strbuf_add_char(out, '\n');
    }
    strbuf_add_str(out, form == CODE_SOURCE ? "// autodd: freeze-start\n" : "");
    add_harness(statements->text.data, out);
    if (form == CODE_SOURCE) {
        strbuf_add_str(out, "} // namespace kerf_repro\n// autodd: end-freeze\n\n");
        source_add_flat(module, out);
        strbuf_add_str(out, "\n// autodd: freeze-start\nnamespace kerf_repro {\n\n");
    }
    strbuf_addf(out, "bool run() {\n%s}\n\n} // namespace kerf_repro\n\n", statements->text.data);
    if (statements->data.len) {
        strbuf_add_str(
            out, "int main(int argc, char **argv) {\n    kerf_repro::data_path = argc > 1 ? argv[1] : ");
        statements_add_string(out, data_name);
        strbuf_add_str(out, ";\n");
    } else {
        strbuf_add_str(out, "int main() {\n");
    }
    strbuf_addf(out, "    return !kerf_repro::run();\n}\n%s",
                form == CODE_SOURCE ? "// autodd: end-freeze\n" : "");
}

bool export_program(const struct bundle *bundle, const struct export_request *request, uint64_t *data_bytes,
                    struct error *error) {
    if (bundle->code_only || bundle->modules.len != 1)
        return error_set(error, "the bundle holds only code");
    if (!code_in_form(bundle->modules.items, request->form).size)
        return error_set(error, "the bundle holds no %s", code_form_names[request->form]);
    struct statements statements = {.bundle = bundle, .request = request};
    struct strbuf text = {0};
    const char *path = request->path;
    char *data_path = path_with_extension(path, ".data");
    statements_write(&statements);
    if (request->heading)
        strbuf_add_str(&text, request->heading);
    else
        export_add_heading(bundle, request, &text);
    strbuf_add_char(&text, '\n');
    add_program(&statements, path_basename(data_path), &text);
    *data_bytes = statements.data_bytes;
    bool ok = (!statements.data.len ||
               (claim_output(data_path, "its data", error) &&
                file_write_pieces_atomic(data_path, statements.data.items, statements.data.len, error))) &&
              output_write(path, text.data, text.len, error);
    free(data_path);
    strbuf_release(&text);
    statements_release(&statements);
    return ok;
}
