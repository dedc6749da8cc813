#include "irdump/stages/bodies.h"

#include <stdio.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/process.h"
#include "common/toolchain/clang_setup.h"
#include "irdump/stages/request.h"
#include "irdump/stages/stamps.h"
#include "irdump/text/scan.h"

// The child prints each body after a line that holds this and its name.
#define NAME_MARK "\f"
#define PROBE_NAME "irdump_probe"

struct walk {
    const struct request *request;
    const char *arch;
    const struct body_query *query;
    struct clang_setup setup;
    struct libclang clang;
    struct strmap seen;
    VEC(struct clang_cursor) pending;
};

static char *take_string(const struct libclang *clang, struct clang_string string) {
    const char *text = clang->getCString(string);
    char *copy = xstrdup(text ? text : "");
    clang->disposeString(string);
    return copy;
}

static void print_body(const struct libclang *clang, const char *name, struct clang_cursor cursor) {
    char *body = take_string(clang, clang->getCursorPrettyPrinted(cursor, NULL));
    printf(NAME_MARK "%s\n%s\n", name, body);
    free(body);
}

static bool is_class(struct clang_cursor cursor) {
    return cursor.kind == CURSOR_STRUCT || cursor.kind == CURSOR_CLASS;
}

// A walk over the tree meets no instantiations, so each is followed from a use of it.
static void follow(struct walk *walk, struct clang_cursor used) {
    const struct libclang *clang = &walk->clang;
    struct clang_cursor cursor =
        is_class(used) || cursor_is_function(used) ? clang->getCursorDefinition(used) : used;
    if ((!is_class(cursor) && !cursor_is_function(cursor)) ||
        clang->Cursor_isNull(clang->getSpecializedCursorTemplate(cursor)))
        return;
    int *seen = strmap_at(&walk->seen, &cursor.data[0], sizeof cursor.data[0]);
    if (*seen > 0)
        return;
    *seen = 1;
    vec_push(&walk->pending, cursor);
    char *name = take_string(clang, is_class(cursor) ? clang->getTypeSpelling(clang->getCursorType(cursor))
                                                     : clang->Cursor_getMangling(cursor));
    if (walk->query->wanted(name, walk->query->context))
        print_body(clang, name, cursor);
    free(name);
}

static struct clang_cursor declaration_of_type(const struct libclang *clang, struct clang_cursor cursor) {
    return clang->getTypeDeclaration(clang->getCanonicalType(clang->getCursorType(cursor)));
}

static int visit_use(struct clang_cursor cursor, struct clang_cursor parent, void *context) {
    (void)parent;
    struct walk *walk = context;
    follow(walk, walk->clang.getCursorReferenced(cursor));
    follow(walk, declaration_of_type(&walk->clang, cursor));
    return VISIT_CHILDREN;
}

static int visit_top_level(struct clang_cursor cursor, struct clang_cursor parent, void *context) {
    (void)parent;
    struct walk *walk = context;
    const struct libclang *clang = &walk->clang;
    char *name = take_string(clang, clang->getCursorSpelling(cursor));
    if (!str_equal(name, PROBE_NAME))
        vec_push(&walk->pending, cursor);
    else if (is_class(declaration_of_type(clang, cursor)))
        print_body(clang, walk->query->class_name, declaration_of_type(clang, cursor));
    free(name);
    return VISIT_SIBLING;
}

static void *parse(struct walk *walk, struct error *error) {
    struct strbuf text = {0};
    void *unit = NULL;
    if (file_read(walk->request->source, &text, error)) {
        if (walk->query->class_name)
            strbuf_addf(&text, "\nusing " PROBE_NAME " = %s;\nstatic_assert(sizeof(" PROBE_NAME "));\n",
                        walk->query->class_name);
        struct clang_source source = {.name = walk->request->source, .text = &text, .arch = walk->arch};
        unit = clang_setup_parse(&walk->setup, CLANG_READS_CUDA, &source, &walk->clang, error);
    }
    strbuf_release(&text);
    return unit;
}

// Errors in the source, as clang sees it, may be why a body is missing.
static void print_first_error(const struct libclang *clang, void *unit) {
    for (unsigned i = 0; i < clang->getNumDiagnostics(unit); i++) {
        void *diagnostic = clang->getDiagnostic(unit, i);
        if (clang->getDiagnosticSeverity(diagnostic) > SEVERITY_WARNING) {
            char *text = take_string(clang, clang->formatDiagnostic(diagnostic, 0));
            fputs(text, stderr);
            free(text);
            return;
        }
    }
}

static int run_child(void *context) {
    struct walk *walk = context;
    struct error error;
    void *unit = parse(walk, &error);
    if (!unit) {
        fputs(error.message, stderr);
        return 1;
    }
    walk->clang.visitChildren(walk->clang.getTranslationUnitCursor(unit), visit_top_level, walk);
    while (walk->pending.len) {
        struct clang_cursor cursor = vec_pop(&walk->pending);
        follow(walk, cursor); // an explicit instantiation is its own use
        walk->clang.visitChildren(cursor, visit_use, walk);
    }
    print_first_error(&walk->clang, unit);
    vec_release(&walk->pending);
    strmap_release(&walk->seen);
    return fflush(stdout) != 0;
}

static void read_bodies(struct listing *listing) {
    char *cursor = listing->text.data;
    for (char *text; (text = scan_line(&cursor));) {
        const char *name = skip_prefix(text, NAME_MARK);
        if (name)
            listing_begin_function(listing, name, strlen(name), false);
        else if (*text)
            listing_add_line(listing, text, LINE_CODE, NO_ORIGIN)->indent = (uint8_t)strspn(text, " ");
    }
    listing_end_function(listing);
}

bool bodies_load(struct listing *listing, struct dump *dump, const struct target *target,
                 const struct body_query *query, struct error *error) {
    *listing = (struct listing){.stage = STAGE_DEVICE, .sources = &dump->sources};
    if (!dump->made_here || dump->request.driver == DRIVER_PTX || dump->request.driver == DRIVER_CUBIN)
        return error_set(error, "libclang needs the original sources");
    if (!stamps_hold(dump, error))
        return false;
    struct walk walk = {.request = &dump->request, .arch = target->arch, .query = query};
    struct process_spec spec = {.function = run_child, .context = &walk, .dir = dump->request.directory};
    struct process_result result = {0};
    struct compiler_command command = request_command(&dump->request);
    bool ok = clang_setup_init(&walk.setup, &command, error) && process_run(&spec, &result, error);
    compiler_command_release(&command);
    clang_setup_release(&walk.setup);
    if (ok && (!process_succeeded(&result) || (!result.out.len && result.err.len)))
        ok = error_set(error, "%s",
                       result.end == PROCESS_EXITED ? strbuf_text(&result.err) : "libclang crashed");
    if (ok) {
        listing->text = result.out;
        result.out = (struct strbuf){0};
        read_bodies(listing);
    }
    process_result_release(&result);
    return ok;
}
