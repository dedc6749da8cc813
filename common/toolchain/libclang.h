// libclang 16 or later, opened at run time. Its C interface is stable, so the part in use is declared here
// and the build needs none of its headers. It can crash on any input: use it only in a child process.
//
// $KERF_LIBCLANG names the library outright. Otherwise the newest on the loader's path is taken, or else one
// beside clang, in conda's environment or in LLVM's usual folders.
#pragma once

#include "common/base/strlist.h"

struct clang_cursor {
    int kind, extra;
    const void *data[3];
};

struct clang_type {
    int kind;
    void *data[2];
};

struct clang_location {
    const void *data[2];
    unsigned position;
};

struct clang_string {
    const void *data;
    unsigned flags;
};

struct clang_unsaved_file {
    const char *name, *text;
    unsigned long len;
};

enum clang_cursor_kind {
    CURSOR_STRUCT = 2,
    CURSOR_CLASS = 4,
    CURSOR_FIELD = 6,
    CURSOR_FUNCTION = 8,
    CURSOR_VARIABLE = 9,
    CURSOR_PARAMETER = 10,
    CURSOR_TYPEDEF = 20,
    CURSOR_METHOD = 21,
    CURSOR_NAMESPACE = 22,
    CURSOR_CONSTRUCTOR = 24,
    CURSOR_DESTRUCTOR = 25,
    CURSOR_CONVERSION = 26,
    CURSOR_FUNCTION_TEMPLATE = 30,
    CURSOR_CLASS_TEMPLATE = 31,
    CURSOR_PARTIAL_SPECIALIZATION = 32,
    CURSOR_TYPE_ALIAS = 36,
    CURSOR_TYPE_REFERENCE = 43,
    CURSOR_NAME_EXPRESSION = 101,
    CURSOR_MEMBER_EXPRESSION = 102,
    CURSOR_CALL = 103,
    CURSOR_INTEGER = 106,
};

enum {
    TYPE_VOID = 2,
    TYPE_LVALUE_REFERENCE = 103,
    TYPE_RVALUE_REFERENCE = 104,
    TYPE_RECORD = 105,
    TYPE_ENUM = 106
};
enum { ARGUMENT_TYPE = 1, ARGUMENT_INTEGER = 4 };
enum { VISIT_SIBLING = 1, VISIT_CHILDREN = 2 };
enum { PARSE_KEEP_GOING = 0x200, SEVERITY_WARNING = 2, EVALUATED_INTEGER = 1 };

static inline bool cursor_is_function(struct clang_cursor cursor) {
    return cursor.kind == CURSOR_FUNCTION || cursor.kind == CURSOR_METHOD ||
           cursor.kind == CURSOR_CONSTRUCTOR || cursor.kind == CURSOR_DESTRUCTOR ||
           cursor.kind == CURSOR_CONVERSION;
}

typedef int clang_visitor(struct clang_cursor cursor, struct clang_cursor parent, void *context);

// Each is libclang's function of that name with "clang_" in front.
#define LIBCLANG_FUNCTIONS(X)                                                                                \
    X(void *, createIndex, (int, int))                                                                       \
    X(void *, parseTranslationUnit,                                                                          \
      (void *, const char *, const char *const *, int, struct clang_unsaved_file *, unsigned, unsigned))     \
    X(struct clang_cursor, getTranslationUnitCursor, (void *))                                               \
    X(unsigned, getNumDiagnostics, (void *))                                                                 \
    X(void *, getDiagnostic, (void *, unsigned))                                                             \
    X(int, getDiagnosticSeverity, (void *))                                                                  \
    X(struct clang_location, getDiagnosticLocation, (void *))                                                \
    X(struct clang_string, formatDiagnostic, (void *, unsigned))                                             \
    X(unsigned, visitChildren, (struct clang_cursor, clang_visitor *, void *))                               \
    X(int, Cursor_isNull, (struct clang_cursor))                                                             \
    X(struct clang_location, getCursorLocation, (struct clang_cursor))                                       \
    X(int, Location_isFromMainFile, (struct clang_location))                                                 \
    X(void, getFileLocation, (struct clang_location, void **, unsigned *, unsigned *, unsigned *))           \
    X(struct clang_string, getCursorSpelling, (struct clang_cursor))                                         \
    X(struct clang_string, getCursorPrettyPrinted, (struct clang_cursor, void *))                            \
    X(struct clang_string, Cursor_getMangling, (struct clang_cursor))                                        \
    X(struct clang_cursor, getCursorReferenced, (struct clang_cursor))                                       \
    X(struct clang_cursor, getCursorDefinition, (struct clang_cursor))                                       \
    X(struct clang_cursor, getCursorSemanticParent, (struct clang_cursor))                                   \
    X(struct clang_cursor, getSpecializedCursorTemplate, (struct clang_cursor))                              \
    X(int, Cursor_getNumTemplateArguments, (struct clang_cursor))                                            \
    X(int, Cursor_getTemplateArgumentKind, (struct clang_cursor, unsigned))                                  \
    X(struct clang_type, Cursor_getTemplateArgumentType, (struct clang_cursor, unsigned))                    \
    X(long long, Cursor_getTemplateArgumentValue, (struct clang_cursor, unsigned))                           \
    X(struct clang_type, getCursorType, (struct clang_cursor))                                               \
    X(struct clang_type, getCursorResultType, (struct clang_cursor))                                         \
    X(struct clang_type, getCanonicalType, (struct clang_type))                                              \
    X(struct clang_type, getPointeeType, (struct clang_type))                                                \
    X(struct clang_cursor, getTypeDeclaration, (struct clang_type))                                          \
    X(struct clang_string, getTypeSpelling, (struct clang_type))                                             \
    X(unsigned, isConstQualifiedType, (struct clang_type))                                                   \
    X(int, getNumArgTypes, (struct clang_type))                                                              \
    X(struct clang_type, getArgType, (struct clang_type, unsigned))                                          \
    X(void *, Cursor_Evaluate, (struct clang_cursor))                                                        \
    X(int, EvalResult_getKind, (void *))                                                                     \
    X(long long, EvalResult_getAsLongLong, (void *))                                                         \
    X(void, EvalResult_dispose, (void *))                                                                    \
    X(struct clang_string, getClangVersion, (void))                                                          \
    X(const char *, getCString, (struct clang_string))                                                       \
    X(void, disposeString, (struct clang_string))

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define LIBCLANG_FIELD(result, name, parameters) result(*name) parameters;

struct libclang {
    LIBCLANG_FUNCTIONS(LIBCLANG_FIELD)
    char path[4096];
    char include_dir[4096]; // clang's own headers, such as stddef.h; empty if they were not found
    int major;
};

// Loads the library for good. When it is missing, the error says how to get it.
bool libclang_open(struct libclang *clang, struct error *error);
