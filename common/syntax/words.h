// Spellings as numbers. A one-byte ASCII spelling is its own code, the keywords below have fixed numbers, and
// any other spelling gets the next free one.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/base/strmap.h"
#include "common/base/vec.h"

enum word_class {
    WORD_OTHER,     // a keyword or an operator of none of these classes
    WORD_TYPE,      // int, auto
    WORD_SPECIFIER, // static, const, __device__
    WORD_ATTRIBUTE, // followed by parentheses that say nothing of a declaration's shape
    WORD_CLASS_KEY,
    WORD_CAST,
    WORD_TYPE_OF, // decltype and its kin
    WORD_VALUE,   // true, this
    WORD_ASSIGN,
    WORD_FREE, // not a keyword
};

// clang-format off
#define KEYWORDS(X) \
    X(SCOPE, "::", OTHER) X(ARROW, "->", OTHER) X(ELLIPSIS, "...", OTHER) X(PASTE, "##", OTHER) \
    X(AND, "&&", OTHER) X(OR, "||", OTHER) X(INCREMENT, "++", OTHER) X(DECREMENT, "--", OTHER) \
    X(EQUAL, "==", OTHER) X(UNEQUAL, "!=", OTHER) X(AT_MOST, "<=", OTHER) X(AT_LEAST, ">=", OTHER) \
    X(SHIFT, "<<", OTHER) X(LAUNCH, "<<<", OTHER) X(LAUNCH_END, ">>>", OTHER) \
    X(ADD_TO, "+=", ASSIGN) X(SUBTRACT_FROM, "-=", ASSIGN) X(MULTIPLY_BY, "*=", ASSIGN) \
    X(DIVIDE_BY, "/=", ASSIGN) X(MODULO_BY, "%=", ASSIGN) X(AND_WITH, "&=", ASSIGN) X(OR_WITH, "|=", ASSIGN) \
    X(XOR_WITH, "^=", ASSIGN) X(SHIFT_LEFT_BY, "<<=", ASSIGN) X(SHIFT_RIGHT_BY, ">>=", ASSIGN) \
    X(VOID, "void", TYPE) X(BOOL, "bool", TYPE) X(CHAR, "char", TYPE) X(SHORT, "short", TYPE) \
    X(INT, "int", TYPE) X(LONG, "long", TYPE) X(FLOAT, "float", TYPE) X(DOUBLE, "double", TYPE) \
    X(SIGNED, "signed", TYPE) X(UNSIGNED, "unsigned", TYPE) X(AUTO, "auto", TYPE) X(WCHAR, "wchar_t", TYPE) \
    X(CHAR8, "char8_t", TYPE) X(CHAR16, "char16_t", TYPE) X(CHAR32, "char32_t", TYPE) \
    X(INT128, "__int128", TYPE) X(COMPLEX, "_Complex", TYPE) X(GNU_COMPLEX, "__complex__", TYPE) \
    X(CONST, "const", SPECIFIER) X(VOLATILE, "volatile", SPECIFIER) X(GNU_VOLATILE, "__volatile__", SPECIFIER) \
    X(STATIC, "static", SPECIFIER) X(EXTERN, "extern", SPECIFIER) X(INLINE, "inline", SPECIFIER) \
    X(GNU_INLINE, "__inline__", SPECIFIER) X(OLD_INLINE, "__inline", SPECIFIER) \
    X(CONSTEXPR, "constexpr", SPECIFIER) X(CONSTEVAL, "consteval", SPECIFIER) \
    X(CONSTINIT, "constinit", SPECIFIER) X(VIRTUAL, "virtual", SPECIFIER) X(MUTABLE, "mutable", SPECIFIER) \
    X(REGISTER, "register", SPECIFIER) X(THREAD_LOCAL, "thread_local", SPECIFIER) \
    X(FRIEND, "friend", SPECIFIER) X(TYPEDEF, "typedef", SPECIFIER) X(EXPLICIT, "explicit", SPECIFIER) \
    X(OVERRIDE, "override", SPECIFIER) X(FINAL, "final", SPECIFIER) X(EXTENSION, "__extension__", SPECIFIER) \
    X(RESTRICT, "__restrict__", SPECIFIER) X(OLD_RESTRICT, "__restrict", SPECIFIER) \
    X(GLOBAL, "__global__", SPECIFIER) X(DEVICE, "__device__", SPECIFIER) X(HOST, "__host__", SPECIFIER) \
    X(SHARED, "__shared__", SPECIFIER) X(CONSTANT, "__constant__", SPECIFIER) \
    X(MANAGED, "__managed__", SPECIFIER) X(GRID_CONSTANT, "__grid_constant__", SPECIFIER) \
    X(FORCEINLINE, "__forceinline__", SPECIFIER) X(NOINLINE, "__noinline__", SPECIFIER) \
    X(ATTRIBUTE, "__attribute__", ATTRIBUTE) X(OLD_ATTRIBUTE, "__attribute", ATTRIBUTE) X(DECLSPEC, "__declspec", ATTRIBUTE) \
    X(ALIGNAS, "alignas", ATTRIBUTE) X(ALIGN, "__align__", ATTRIBUTE) X(PRAGMA, "_Pragma", ATTRIBUTE) \
    X(LAUNCH_BOUNDS, "__launch_bounds__", ATTRIBUTE) X(CLUSTER_DIMS, "__cluster_dims__", ATTRIBUTE) \
    X(MAXNREG, "__maxnreg__", ATTRIBUTE) X(NOEXCEPT, "noexcept", ATTRIBUTE) \
    X(STRUCT, "struct", CLASS_KEY) X(CLASS, "class", CLASS_KEY) X(UNION, "union", CLASS_KEY) \
    X(ENUM, "enum", CLASS_KEY) \
    X(STATIC_CAST, "static_cast", CAST) X(CONST_CAST, "const_cast", CAST) \
    X(REINTERPRET_CAST, "reinterpret_cast", CAST) X(DYNAMIC_CAST, "dynamic_cast", CAST) \
    X(DECLTYPE, "decltype", TYPE_OF) X(GNU_DECLTYPE, "__decltype", TYPE_OF) X(TYPEOF, "__typeof__", TYPE_OF) \
    X(OLD_TYPEOF, "__typeof", TYPE_OF) X(UNDERLYING_TYPE, "__underlying_type", TYPE_OF) \
    X(TRUE, "true", VALUE) X(FALSE, "false", VALUE) X(NULLPTR, "nullptr", VALUE) X(THIS, "this", VALUE) \
    X(TEMPLATE, "template", OTHER) X(TYPENAME, "typename", OTHER) X(NAMESPACE, "namespace", OTHER) \
    X(USING, "using", OTHER) X(OPERATOR, "operator", OTHER) X(CONCEPT, "concept", OTHER) \
    X(REQUIRES, "requires", OTHER) X(STATIC_ASSERT, "static_assert", OTHER) X(PUBLIC, "public", OTHER) \
    X(PROTECTED, "protected", OTHER) X(PRIVATE, "private", OTHER) X(IF, "if", OTHER) X(ELSE, "else", OTHER) \
    X(FOR, "for", OTHER) X(WHILE, "while", OTHER) X(DO, "do", OTHER) X(SWITCH, "switch", OTHER) \
    X(CASE, "case", OTHER) X(DEFAULT, "default", OTHER) X(BREAK, "break", OTHER) \
    X(CONTINUE, "continue", OTHER) X(RETURN, "return", OTHER) X(GOTO, "goto", OTHER) X(TRY, "try", OTHER) \
    X(CATCH, "catch", OTHER) X(THROW, "throw", OTHER) X(NEW, "new", OTHER) X(DELETE, "delete", OTHER) \
    X(SIZEOF, "sizeof", OTHER) X(ALIGNOF, "alignof", OTHER) X(TYPEID, "typeid", OTHER) X(ASM, "asm", OTHER) \
    X(GNU_ASM, "__asm__", OTHER) X(OLD_ASM, "__asm", OTHER)
// clang-format on

#define KEYWORD_ENUMERATOR(name, spelling, class) KW_##name,
enum { KW_BEFORE_FIRST = 127, KEYWORDS(KEYWORD_ENUMERATOR) KW_END };

struct word {
    const char *text; // not NUL-terminated
    uint32_t len;
};

// Refers to the text that the words came from.
struct word_table {
    VEC(struct word) words;
    struct strmap numbers; // of the words from 128 on, less 128
};

void word_table_init(struct word_table *table);
void word_table_release(struct word_table *table);
uint32_t word_intern(struct word_table *table, const char *text, size_t len);
// 0 if the spelling has no number.
uint32_t word_find(const struct word_table *table, const char *text, size_t len);

extern const uint8_t keyword_classes[KW_END - 128];

static inline enum word_class word_class(uint32_t word) {
    return word < 128 || word >= KW_END ? WORD_FREE : (enum word_class)keyword_classes[word - 128];
}

// = or one of its compounds.
static inline bool word_assigns(uint32_t word) {
    return word == '=' || word_class(word) == WORD_ASSIGN;
}

// ++ or --.
static inline bool word_steps(uint32_t word) {
    return word == KW_INCREMENT || word == KW_DECREMENT;
}

static inline bool word_is_asm(uint32_t word) {
    return word == KW_ASM || word == KW_GNU_ASM || word == KW_OLD_ASM;
}

// Whether it is one of these ASCII characters.
static inline bool word_is_one_of(uint32_t word, const char *characters) {
    return word && word < 128 && strchr(characters, (int)word);
}
