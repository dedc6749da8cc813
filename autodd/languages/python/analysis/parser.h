// The user's own interpreter, kept in a child process to parse with. parse.py describes its replies.
#pragma once

#include "common/base/strlist.h"

// Node kinds and roles, with the names that Python's `ast` has for them. Statements come first, then
// expressions.
// clang-format off
#define PY_KINDS(X) \
    X(OTHER, "?") X(MODULE, "Module") X(STATEMENT, "stmt") X(FUNCTION, "FunctionDef|AsyncFunctionDef") \
    X(CLASS, "ClassDef") X(RETURN, "Return") X(ASSIGN, "Assign|AnnAssign") X(UPDATE, "AugAssign") \
    X(FOR, "For|AsyncFor") X(WHILE, "While") X(IF, "If") X(WITH, "With|AsyncWith") X(TRY, "Try|TryStar") \
    X(ASSERT, "Assert") X(IMPORT, "Import") X(IMPORT_FROM, "ImportFrom") X(GLOBAL, "Global|Nonlocal") \
    X(PASS, "Pass") X(EVALUATE, "Expr") X(EXPRESSION, "expr") X(BINARY, "BinOp|BoolOp|Compare") \
    X(UNARY, "UnaryOp") X(LAMBDA, "Lambda") X(CONDITIONAL, "IfExp") X(DICT, "Dict") X(LIST, "List|Set") \
    X(TUPLE, "Tuple") X(COMPREHENSION, "ListComp|SetComp|DictComp|GeneratorExp") \
    X(YIELD, "Yield|YieldFrom") X(CALL, "Call") X(FSTRING, "JoinedStr|TemplateStr") \
    X(CONSTANT, "Constant") X(ATTRIBUTE, "Attribute") X(SUBSCRIPT, "Subscript") X(NAME, "Name") \
    X(STARRED, "Starred") X(SLICE, "Slice") X(PARAMETER, "arg") X(KEYWORD, "keyword") X(ALIAS, "alias") \
    X(HANDLER, "ExceptHandler")
#define PY_ROLES(X) \
    X(OTHER, "?") X(BODY, "body") X(ELSE, "orelse") X(FINALLY, "finalbody") X(HANDLER, "handlers") \
    X(DECORATOR, "decorator_list") X(ARGUMENT, "args|posonlyargs|bases") \
    X(KEYWORD, "keywords|kwonlyargs") X(REST, "vararg|kwarg") X(DEFAULT, "default") \
    X(ANNOTATION, "annotation|returns") X(TARGET, "target|targets|optional_vars") \
    X(VALUE, "value|values|elt|operand|context_expr") X(KEY, "key|keys") X(TEST, "test") X(FILTER, "ifs") \
    X(ITERATED, "iter") X(CALLEE, "func") X(INDEX, "slice") X(ITEM, "elts|names") X(MESSAGE, "msg")
// clang-format on

#define PY_KIND_CONSTANT(name, python) PY_##name,
#define PY_ROLE_CONSTANT(name, python) AS_##name,
enum py_kind { PY_KINDS(PY_KIND_CONSTANT) };
enum py_role { PY_ROLES(PY_ROLE_CONSTANT) };

struct py_parser {
    char *interpreter;
    struct process *child;
};

// Uses the interpreter of `command` if it has one, and otherwise python3.
void py_parser_init(struct py_parser *parser, const struct strlist *command);
void py_parser_release(struct py_parser *parser);
// The text's nodes, which the caller frees, or NULL.
char *py_parser_dump(struct py_parser *parser, const char *text, size_t len, struct error *error);
bool py_parser_accepts(struct py_parser *parser, const char *text, size_t len, struct error *error);
