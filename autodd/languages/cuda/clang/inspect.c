#include "autodd/languages/cuda/clang/inspect.h"

#include <stdio.h>
#include <string.h>

#include "autodd/languages/cuda/analysis/fact_table.h"
#include "autodd/languages/cuda/clang/probes.h"
#include "common/base/file.h"
#include "common/base/str.h"
#include "common/toolchain/libclang.h"

enum { MAX_TEXT = 600, MAX_SHORTCUT = 8000, MAX_INSTANTIATIONS = 20000 };

struct instantiation {
    struct clang_cursor function;
    long root_call; // the place, in code that is no template, from which it was first reached
    int depth;
};

// The process ends with the walk, so nothing here is freed.
struct walk {
    struct libclang clang;
    struct number_map seen;
    const struct strbuf *source;
    VEC(struct instantiation) instantiations;
    struct instantiation current;
    bool in_instantiation;
    struct strbuf out, text;
};

// -1 outside the main file.
static long offset_at(struct walk *walk, struct clang_location location) {
    unsigned offset;
    if (!walk->clang.Location_isFromMainFile(location))
        return -1;
    walk->clang.getFileLocation(location, NULL, NULL, NULL, &offset);
    return offset;
}

static long offset_of(struct walk *walk, struct clang_cursor cursor) {
    return offset_at(walk, walk->clang.getCursorLocation(cursor));
}

static void add_string(struct walk *walk, struct strbuf *out, struct clang_string string) {
    strbuf_add_str(out, walk->clang.getCString(string));
    walk->clang.disposeString(string);
}

static void add_type(struct walk *walk, struct strbuf *out, struct clang_type type) {
    add_string(walk, out, walk->clang.getTypeSpelling(walk->clang.getCanonicalType(type)));
}

// Files walk->text under one or two places, and empties it.
static void report(struct walk *walk, enum fact_kind kind, long offset, long also) {
    const char *text = strbuf_text(&walk->text);
    for (int i = 0;
         i < 2 && walk->text.len && walk->text.len <= (kind == FACT_SHORTCUT ? MAX_SHORTCUT : MAX_TEXT) &&
         !strchr(text, '\n');
         i++, offset = also)
        if (offset >= 0)
            strbuf_addf(&walk->out, "%d %ld 0 %s\n", kind, offset, text);
    if (walk->text.len)
        strbuf_set_len(&walk->text, 0);
}

static bool is_new(struct walk *walk, struct clang_cursor declaration) {
    uint64_t identity = (uintptr_t)declaration.data[0];
    if (number_map_get(&walk->seen, identity))
        return false;
    number_map_put(&walk->seen, identity, 1);
    return true;
}

static void report_class(struct walk *walk, struct clang_cursor class) {
    if ((class.kind != CURSOR_STRUCT && class.kind != CURSOR_CLASS) || offset_of(walk, class) < 0 ||
        !is_new(walk, class))
        return;
    struct strbuf type = {0};
    add_type(walk, &type, walk->clang.getCursorType(class));
    size_t open = type.len;
    for (int depth = 0; open && (depth += (type.data[open - 1] == '>') - (type.data[open - 1] == '<'));)
        open--;
    if (open && open < type.len)
        strbuf_add(&walk->text, type.data + open, type.len - open - 1);
    report(walk, FACT_ARGUMENTS, offset_of(walk, class), -1);
    strbuf_release(&type);
}

static void report_type(struct walk *walk, struct clang_type type, long offset, long also) {
    if (offset < 0 && also < 0)
        return;
    add_type(walk, &walk->text, type);
    report(walk, FACT_TYPE, offset, also);
    type = walk->clang.getCanonicalType(type);
    struct clang_type pointee = walk->clang.getPointeeType(type);
    report_class(walk, walk->clang.getTypeDeclaration(pointee.kind ? pointee : type));
}

static void report_value(struct walk *walk, struct clang_cursor variable, long also) {
    struct clang_type type = walk->clang.getCanonicalType(walk->clang.getCursorType(variable));
    if (!walk->clang.isConstQualifiedType(type) || type.kind == TYPE_ENUM || type.kind == TYPE_RECORD)
        return;
    void *result = walk->clang.Cursor_Evaluate(variable);
    if (!result)
        return;
    if (walk->clang.EvalResult_getKind(result) == EVALUATED_INTEGER)
        strbuf_addf(&walk->text, "%lld", walk->clang.EvalResult_getAsLongLong(result));
    walk->clang.EvalResult_dispose(result);
    report(walk, FACT_VALUE, offset_of(walk, variable), also);
}

// A pack or a template is written "?".
static void add_arguments(struct walk *walk, struct strbuf *out, struct clang_cursor function) {
    function.kind = CURSOR_FUNCTION; // libclang answers for methods too, but checks the kind first
    int count = walk->clang.Cursor_getNumTemplateArguments(function);
    for (unsigned i = 0; (int)i < count; i++) {
        int kind = walk->clang.Cursor_getTemplateArgumentKind(function, i);
        strbuf_add_str(out, i ? ", " : "");
        if (kind == ARGUMENT_TYPE)
            add_type(walk, out, walk->clang.Cursor_getTemplateArgumentType(function, i));
        else if (kind == ARGUMENT_INTEGER)
            strbuf_addf(out, "%lld", walk->clang.Cursor_getTemplateArgumentValue(function, i));
        else
            strbuf_add_char(out, '?');
    }
}

static void add_namespaces(struct walk *walk, struct strbuf *out, struct clang_cursor scope) {
    if (scope.kind != CURSOR_NAMESPACE)
        return;
    add_namespaces(walk, out, walk->clang.getCursorSemanticParent(scope));
    size_t before = out->len;
    add_string(walk, out, walk->clang.getCursorSpelling(scope));
    strbuf_add_str(out, out->len > before ? "::" : "");
}

static void add_parameter(struct walk *walk, struct clang_type type, const char *declarator) {
    size_t start = walk->text.len;
    strbuf_add_str(&walk->text, start > 1 ? ", " : "");
    add_type(walk, &walk->text, type);
    // An array or function type would have to wrap around the name.
    if (strpbrk(walk->text.data + start, "[") || strstr(walk->text.data + start, ")("))
        strbuf_add_char(&walk->text, '\n');
    strbuf_addf(&walk->text, " %s", declarator);
}

static bool is_reference(struct clang_type type) {
    return type.kind == TYPE_LVALUE_REFERENCE || type.kind == TYPE_RVALUE_REFERENCE;
}

static void add_function_name(struct walk *walk, struct strbuf *call, struct clang_cursor function) {
    add_namespaces(walk, call, walk->clang.getCursorSemanticParent(function));
    add_string(walk, call, walk->clang.getCursorSpelling(function));
    struct strbuf arguments = {0};
    add_arguments(walk, &arguments, function);
    int known = (int)strcspn(strbuf_text(&arguments), "?");
    known -= known && (size_t)known < arguments.len ? 2 : 0;
    if (known)
        strbuf_addf(call, " <%.*s>", known, arguments.data);
    strbuf_release(&arguments);
}

// The result is stored, so that the optimiser keeps the call.
static void report_caller(struct walk *walk, struct clang_cursor function) {
    struct clang_type type = walk->clang.getCanonicalType(walk->clang.getCursorType(function));
    struct clang_type result = walk->clang.getCanonicalType(walk->clang.getCursorResultType(function));
    struct strbuf call = {0};
    strbuf_add_char(&walk->text, '(');
    if (result.kind != TYPE_VOID && !is_reference(result)) {
        add_parameter(walk, result, "*out");
        strbuf_add_str(&call, "*out = ");
    }
    if (function.kind == CURSOR_METHOD) {
        add_parameter(walk, walk->clang.getCursorType(walk->clang.getCursorSemanticParent(function)),
                      "*self");
        strbuf_add_str(&call, "self->");
    }
    add_function_name(walk, &call, function);
    strbuf_add_char(&call, '(');
    for (int i = 0; i < walk->clang.getNumArgTypes(type); i++) {
        struct clang_type parameter = walk->clang.getArgType(type, (unsigned)i);
        char name[24];
        snprintf(name, sizeof name, "%sin%d", parameter.kind == TYPE_LVALUE_REFERENCE ? "*" : "", i);
        add_parameter(walk, is_reference(parameter) ? walk->clang.getPointeeType(parameter) : parameter,
                      name);
        strbuf_addf(&call, "%s%s", i ? ", " : "", name);
    }
    strbuf_addf(&walk->text, ") { %s); }", call.data);
    report(walk, FACT_CALLER, offset_of(walk, function), -1);
    strbuf_release(&call);
}

// Every argument is a new variable, set to zero.
static void report_shortcut(struct walk *walk) {
    struct clang_cursor function = walk->current.function,
                        scope = walk->clang.getCursorSemanticParent(function);
    struct clang_type type = walk->clang.getCanonicalType(walk->clang.getCursorType(function));
    struct strbuf call = {0};
    strbuf_add_str(&walk->text, "{ ");
    if (function.kind == CURSOR_METHOD) {
        add_type(walk, &call, walk->clang.getCursorType(scope));
        strbuf_add_str(&call, "().");
    }
    add_function_name(walk, &call, function);
    strbuf_add_char(&call, '(');
    for (int i = 0; i < walk->clang.getNumArgTypes(type); i++) {
        struct clang_type parameter = walk->clang.getArgType(type, (unsigned)i);
        add_type(walk, &walk->text,
                 is_reference(parameter) ? walk->clang.getPointeeType(parameter) : parameter);
        strbuf_addf(&walk->text, " in%d{}; ", i);
        strbuf_addf(&call, "%sin%d", i ? ", " : "", i);
    }
    strbuf_addf(&walk->text, "%s); }", call.data);
    report(walk, FACT_SHORTCUT, walk->current.root_call, -1);
    strbuf_release(&call);
}

static bool is_disarmed_asm(struct walk *walk, struct clang_cursor literal) {
    long offset = offset_of(walk, literal);
    return offset >= 0 && str_starts_with(walk->source->data + offset, ASM_MARKER);
}

static void report_function(struct walk *walk, struct clang_cursor function) {
    long offset = offset_of(walk, function);
    if (offset < 0)
        return;
    report_class(walk, walk->clang.getCursorSemanticParent(function));
    if (function.kind != CURSOR_FUNCTION && function.kind != CURSOR_METHOD)
        return;
    report_type(walk, walk->clang.getCursorResultType(function), offset, -1);
    if (walk->in_instantiation)
        report_caller(walk, function);
}

static void follow_reference(struct walk *walk, struct clang_cursor use) {
    struct clang_cursor target = walk->clang.getCursorReferenced(use);
    long offset = use.kind == CURSOR_CALL ? -1 : offset_of(walk, use);
    if (offset >= 0 && !walk->in_instantiation && offset_of(walk, target) >= 0)
        strbuf_addf(&walk->out, "%d %ld %ld \n", FACT_TARGET, offset, offset_of(walk, target));
    if (offset >= 0 && target.kind == CURSOR_VARIABLE)
        report_value(walk, target, offset);
    if (offset >= 0 && (target.kind == CURSOR_TYPEDEF || target.kind == CURSOR_TYPE_ALIAS))
        report_type(walk, walk->clang.getCursorType(target), offset, offset_of(walk, target));
    bool is_instantiated = cursor_is_function(target) &&
                           !walk->clang.Cursor_isNull(walk->clang.getSpecializedCursorTemplate(target));
    if (!is_instantiated &&
        !(cursor_is_function(target) && walk->in_instantiation && offset_of(walk, target) >= 0))
        return;
    struct clang_cursor definition = walk->clang.getCursorDefinition(target);
    target = cursor_is_function(definition) ? definition : target;
    if (offset >= 0 && offset_of(walk, target) >= 0) {
        add_arguments(walk, &walk->text, target);
        report(walk, FACT_ARGUMENTS, offset, offset_of(walk, target));
    }
    if (walk->instantiations.len < MAX_INSTANTIATIONS && is_new(walk, target))
        vec_push(&walk->instantiations,
                 (struct instantiation){
                     target, walk->in_instantiation ? walk->current.root_call : offset_of(walk, use),
                     walk->current.depth + 1});
}

static int visit(struct clang_cursor cursor, struct clang_cursor parent, void *context) {
    struct walk *walk = context;
    (void)parent;
    if (!walk->in_instantiation && cursor.kind < CURSOR_TYPE_REFERENCE && offset_of(walk, cursor) < 0)
        return VISIT_SIBLING;
    switch (cursor.kind) {
    case CURSOR_FUNCTION_TEMPLATE:
    case CURSOR_CLASS_TEMPLATE:
    case CURSOR_PARTIAL_SPECIALIZATION:
        return VISIT_SIBLING;
    case CURSOR_VARIABLE:
        if (offset_of(walk, cursor) >= 0)
            report_value(walk, cursor, -1);
        __attribute__((fallthrough));
    case CURSOR_FIELD:
    case CURSOR_PARAMETER:
    case CURSOR_TYPEDEF:
    case CURSOR_TYPE_ALIAS:
        report_type(walk, walk->clang.getCursorType(cursor), offset_of(walk, cursor), -1);
        break;
    case CURSOR_INTEGER:
        if (walk->current.depth > 1 && is_disarmed_asm(walk, cursor))
            report_shortcut(walk);
        break;
    case CURSOR_TYPE_REFERENCE:
    case CURSOR_NAME_EXPRESSION:
    case CURSOR_MEMBER_EXPRESSION:
    case CURSOR_CALL:
        follow_reference(walk, cursor);
        break;
    default:
        if (!cursor_is_function(cursor))
            break;
        // A member of a class template that is defined outside it.
        int scope = walk->clang.getCursorSemanticParent(cursor).kind;
        if (scope == CURSOR_CLASS_TEMPLATE || scope == CURSOR_PARTIAL_SPECIALIZATION)
            return VISIT_SIBLING;
        report_function(walk, cursor);
    }
    return VISIT_CHILDREN;
}

// Returns whether there were no errors.
static bool report_diagnostics(struct walk *walk, void *unit) {
    bool is_clean = true;
    for (unsigned i = 0, count = walk->clang.getNumDiagnostics(unit); i < count; i++) {
        void *diagnostic = walk->clang.getDiagnostic(unit, i);
        long offset = offset_at(walk, walk->clang.getDiagnosticLocation(diagnostic));
        int severity = walk->clang.getDiagnosticSeverity(diagnostic);
        if (severity == SEVERITY_WARNING && offset >= 0)
            strbuf_addf(&walk->out, "%d %ld 0 \n", FACT_INSTANTIATED, offset);
        is_clean &= severity <= SEVERITY_WARNING;
    }
    return is_clean;
}

int inspect_with_clang(void *inspection) {
    static struct walk walk;
    struct inspection *job = inspection;
    struct error error;
    walk.source = job->source.text;
    void *unit = clang_setup_parse(job->setup, job->reading, &job->source, &walk.clang, &error);
    if (!unit) {
        fprintf(stderr, "%s", error.message);
        return 1;
    }
    if (!report_diagnostics(&walk, unit) && job->is_strict)
        return 1;
    walk.clang.visitChildren(walk.clang.getTranslationUnitCursor(unit), visit, &walk);
    walk.in_instantiation = true;
    for (size_t i = 0; i < walk.instantiations.len; i++) {
        walk.current = walk.instantiations.items[i];
        report_function(&walk, walk.current.function);
        walk.clang.visitChildren(walk.current.function, visit, &walk);
    }
    return !fd_write_all(1, strbuf_text(&walk.out), walk.out.len);
}
