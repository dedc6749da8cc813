// How compilers split a text into words. nvcc documents none of this: the rules are what its --dryrun shows.
#include "common/base/str.h"
#include "common/toolchain/compiler_options.h"

#define BLANKS " \t\r\n"

enum backslashes { BACKSLASHES_PLAIN, BACKSLASHES_ESCAPE, BACKSLASHES_ESCAPE_AND_STAY };

struct quoting {
    const char *separators, *quotes;
    bool quotes_stay;
    enum backslashes backslashes;
};

static void split(struct quoting rules, const char *at, struct strlist *words) {
    while (*(at += strspn(at, rules.separators))) {
        struct strbuf word = {0};
        for (char quote = 0; *at && (quote || !strchr(rules.separators, *at)); at++) {
            if (*at == '\\' && at[1] && rules.backslashes != BACKSLASHES_PLAIN) {
                if (rules.backslashes == BACKSLASHES_ESCAPE_AND_STAY)
                    strbuf_add_char(&word, *at);
                at++;
            } else if (quote ? *at == quote : strchr(rules.quotes, *at) != NULL) {
                quote = (char)(quote ? 0 : *at);
                if (!rules.quotes_stay)
                    continue;
            }
            strbuf_add_char(&word, *at);
        }
        strlist_add_owned(words, strbuf_detach(&word));
    }
}

void compiler_split_list(enum list_form form, const char *value, struct strlist *items) {
    static const struct quoting rules[] = {
        [LIST_NONE] = {"", "", false, BACKSLASHES_PLAIN},
        [LIST_PLAIN] = {",", "", false, BACKSLASHES_PLAIN},
        [LIST_PATHS] = {",", "\"", false, BACKSLASHES_PLAIN},
        [LIST_TEXTS] = {",", "\"", true, BACKSLASHES_ESCAPE},
    };
    split(rules[form], value, items);
}

void compiler_split_options_file(enum dialect dialect, const char *text, struct strlist *words) {
    if (dialect != DIALECT_NVCC && dialect != DIALECT_NVRTC && dialect != DIALECT_PTXAS) {
        split((struct quoting){BLANKS, "\"'", false, BACKSLASHES_ESCAPE}, text, words);
        return;
    }
    // NVIDIA's tools take the quotes away after the backslashes, so one backslash does not save a quote.
    struct strlist quoted = {0};
    split((struct quoting){BLANKS, "\"", true, BACKSLASHES_ESCAPE}, text, &quoted);
    for (size_t i = 0; i < quoted.len; i++)
        split((struct quoting){"", "\"", false, BACKSLASHES_ESCAPE_AND_STAY}, quoted.items[i], words);
    strlist_release(&quoted);
}

void compiler_split_variable(const char *text, struct strlist *words) {
    split((struct quoting){BLANKS, "\"", true, BACKSLASHES_PLAIN}, text, words);
}

void compiler_add_list_text(struct strbuf *out, const char *text) {
    for (; *text; text++) {
        if (strchr(",\"\\", *text))
            strbuf_add_char(out, '\\');
        strbuf_add_char(out, *text);
    }
}
