#include "irdump/views/highlight.h"

#include "common/base/alloc.h"
#include "irdump/text/scan.h"

static bool is_keyword(const char *word, size_t len) {
    static const char keywords[][sizeof "__global__"] = {
        "auto",       "bool",     "break",      "case",   "char",   "class",    "const",     "constexpr",
        "continue",   "default",  "do",         "double", "else",   "enum",     "extern",    "float",
        "for",        "goto",     "if",         "inline", "int",    "long",     "namespace", "return",
        "short",      "signed",   "sizeof",     "static", "struct", "switch",   "template",  "typedef",
        "typename",   "union",    "unsigned",   "using",  "void",   "volatile", "while",     "__global__",
        "__device__", "__host__", "__shared__",
    };
    for (size_t i = 0; len < sizeof *keywords && i < COUNT_OF(keywords); i++)
        if (keywords[i][0] == *word && !keywords[i][len] && memcmp(keywords[i], word, len) == 0)
            return true;
    return false;
}

enum style highlight_token(enum artifact stage, const char *at, size_t *len) {
    *len = word_length(at);
    if (*at == '"') {
        *len = 1 + strcspn(at + 1, "\"");
        *len += at[*len] == '"';
        return STYLE_SYMBOL;
    }
    if (*at == '%' && !stage_is_cxx(stage)) {
        for (*len = 1; char_is_word(at[*len]) || at[*len] == '.';)
            ++*len;
        return STYLE_REGISTER;
    }
    if (*len == 0) {
        *len = 1;
        return STYLE_PLAIN;
    }
    if (char_is_digit(*at))
        return STYLE_NUMBER;
    if (stage_is_cxx(stage))
        return is_keyword(at, *len) ? STYLE_OPCODE : STYLE_PLAIN;
    const char *bank = at + (*at == 'U');
    bool is_register =
        stage == STAGE_SASS && (*bank == 'R' || *bank == 'P') &&
        (char_is_digit(bank[1]) || ((bank[1] == 'Z' || bank[1] == 'T') && !char_is_word(bank[2])));
    return is_register ? STYLE_REGISTER : STYLE_PLAIN;
}
