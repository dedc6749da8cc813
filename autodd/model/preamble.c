#include "autodd/model/preamble.h"

#include "autodd/model/edit.h"
#include "common/base/str.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

size_t preamble_offset(const char *text) {
    if (str_starts_with(text, "#!") && strchr(text, '\n'))
        return strcspn(text, "\n") + 1;
    return str_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
}

struct candidate *candidate_with_preamble(const struct candidate *candidate, const char *preamble) {
    uint32_t at = (uint32_t)preamble_offset(candidate->files.items[0]->text);
    struct replacement insertion = {REPLACE_TEXT, 0,        at,
                                    at,           preamble, preamble ? (uint32_t)strlen(preamble) : 0};
    const struct edit *edit = &(struct edit){.key = 1, .replacements = &insertion, .count = 1};
    return candidate_apply(candidate, &edit, preamble != NULL, NULL);
}
